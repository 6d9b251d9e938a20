"""The cases for brokers with SASL and ACLs. `cast` has the users, who all send each request."""
