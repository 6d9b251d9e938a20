package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"os"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// newFranzClient logs in as the environment says, and then fails at once if it is refused.
func newFranzClient(options ...kgo.Opt) (*kgo.Client, error) {
	protocol := os.Getenv("LOGIN_PROTOCOL")
	if protocol == "" {
		return kgo.NewClient(options...)
	}
	if strings.HasSuffix(protocol, "SSL") {
		config, err := tlsConfig()
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	user, secret := os.Getenv("LOGIN_USER"), os.Getenv("LOGIN_SECRET")
	switch os.Getenv("LOGIN_MECHANISM") {
	case "PLAIN":
		options = append(options, kgo.SASL(plain.Auth{User: user, Pass: secret}.AsMechanism()))
	case "SCRAM-SHA-256":
		options = append(options, kgo.SASL(scram.Auth{User: user, Pass: secret}.AsSha256Mechanism()))
	case "SCRAM-SHA-512":
		options = append(options, kgo.SASL(scram.Auth{User: user, Pass: secret}.AsSha512Mechanism()))
	case "OAUTHBEARER":
		options = append(options, kgo.SASL(oauth.Auth{Token: secret}.AsMechanism()))
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil, err
	}
	return client, client.Ping(context.Background())
}

func tlsConfig() (*tls.Config, error) {
	authority, err := os.ReadFile(os.Getenv("LOGIN_AUTHORITY"))
	if err != nil {
		return nil, err
	}
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(authority)
	if file := os.Getenv("LOGIN_KEY"); file != "" {
		// Shown even where the broker names other authorities, so that it is the broker that refuses.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			own, err := tls.LoadX509KeyPair(file, file)
			return &own, err
		}
	}
	return config, nil
}
