//! `ssl.principal.mapping.rules`.

pub struct PrincipalMapping;
pub struct MappingError;
