//! The login in a `sasl.jaas.config` line: `MODULE required KEY="VALUE" ...;`.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::str::Chars;

const MODULES: [&str; 3] = ["PlainLoginModule", "ScramLoginModule", "OAuthBearerLoginModule"];
const FLAGS: [&str; 4] = ["required", "requisite", "sufficient", "optional"];

/// It never quotes the line, which holds passwords.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "`sasl.jaas.config` {0}; it should read like org.apache.kafka.common.security.scram.\
     ScramLoginModule required username=\"NAME\" password=\"PASSWORD\";"
)]
pub struct JaasError(&'static str);

/// The options of the line's one module.
#[derive(Default)]
pub struct Jaas(BTreeMap<String, String>);

#[derive(PartialEq)]
enum Token {
    Text(String),
    Equals,
    End,
}

impl Jaas {
    pub fn parse(line: &str) -> Result<Self, JaasError> {
        let tokens = tokens(line)?;
        let tokens = tokens.strip_suffix(&[Token::End]).unwrap_or(&tokens);
        let [Token::Text(module), Token::Text(flag), options @ ..] = tokens else {
            return Err(JaasError("does not begin with a login module and `required`"));
        };
        if module.ends_with("Krb5LoginModule") {
            return Err(JaasError("asks for Kerberos, which is not supported"));
        }
        if !MODULES.iter().any(|known| module.ends_with(known)) {
            return Err(JaasError("names a login module that is not one of Kafka's own"));
        }
        if !FLAGS.iter().any(|known| flag.eq_ignore_ascii_case(known)) {
            return Err(JaasError("lacks `required` after its login module"));
        }
        let pairs = options.chunks(3).map(|option| match option {
            [Token::Text(key), Token::Equals, Token::Text(value)] => {
                Ok((key.clone(), value.clone()))
            }
            _ => Err(JaasError("has an option that is not KEY=\"VALUE\", or a second module")),
        });
        pairs.collect::<Result<_, _>>().map(Self)
    }

    pub fn option(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// The names and passwords of the `user_NAME` options.
    pub fn users(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|(key, value)| Some((key.strip_prefix("user_")?, value.as_str())))
    }
}

fn tokens(line: &str) -> Result<Vec<Token>, JaasError> {
    let (mut chars, mut tokens) = (line.chars().peekable(), Vec::new());
    while let Some(first) = chars.next() {
        tokens.push(match first {
            _ if first.is_whitespace() => continue,
            '=' => Token::Equals,
            ';' => Token::End,
            '"' | '\'' => Token::Text(quoted(&mut chars, first)?),
            _ => {
                let is_in_word = |c: &char| !c.is_whitespace() && !"=;".contains(*c);
                let rest = std::iter::from_fn(|| chars.next_if(is_in_word));
                Token::Text([first].into_iter().chain(rest).collect())
            }
        });
    }
    Ok(tokens)
}

fn quoted(chars: &mut Peekable<Chars<'_>>, quote: char) -> Result<String, JaasError> {
    let mut next = || chars.next().ok_or(JaasError("has a quote that is never closed"));
    let mut text = String::new();
    loop {
        text.push(match next()? {
            end if end == quote => return Ok(text),
            '\\' => match next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                other => other,
            },
            other => other,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_read_however_they_are_quoted() {
        let line = "org.apache.kafka.common.security.plain.PlainLoginModule REQUIRED\r\n \
                    username = admin password='a;b=\"' user_ann=\"x\\\"y\" ;";
        let jaas = Jaas::parse(line).unwrap();
        assert_eq!(
            (jaas.option("username"), jaas.option("password")),
            (Some("admin"), Some("a;b=\""))
        );
        assert_eq!(Vec::from_iter(jaas.users()), [("ann", "x\"y")]);
    }

    #[test]
    fn mistakes_are_named_and_not_quoted() {
        for (line, cause) in [
            (
                "com.sun.security.auth.module.Krb5LoginModule required keyTab=\"sesame\";",
                "Kerberos",
            ),
            ("ScramLoginModule required password=\"sesame;", "never closed"),
            ("ScramLoginModule password=sesame;", "lacks `required`"),
            ("ScramLoginModule required sesame;", "not KEY="),
            ("sesame", "does not begin"),
        ] {
            let message = Jaas::parse(line).err().unwrap().to_string();
            assert!(message.contains(cause) && !message.contains("sesame"), "{message}");
        }
    }
}
