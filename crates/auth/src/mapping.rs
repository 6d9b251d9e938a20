//! `ssl.principal.mapping.rules`: from a certificate's subject to a user's name.

use regex_lite::{Captures, Regex};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "`ssl.principal.mapping.rules` cannot be read from {rest:?}: {cause}; write DEFAULT or \
     RULE:PATTERN/REPLACEMENT/ with an optional L or U, and commas between rules"
)]
pub struct MappingError {
    rest: String,
    cause: String,
}

#[derive(Debug, Clone)]
pub struct PrincipalMapping(Vec<Rule>);

#[derive(Debug, Clone)]
struct Rule {
    pattern: Regex,
    replacement: String,
    change_case: fn(&str) -> String,
}

impl PrincipalMapping {
    pub fn parse(text: &str) -> Result<Self, MappingError> {
        let (mut rules, mut rest) = (Vec::new(), text);
        loop {
            rest = rest.trim_start_matches(|c: char| c == ',' || c.is_whitespace());
            if rest.is_empty() {
                return Ok(Self(rules));
            }
            let failed = |cause| MappingError { rest: rest.chars().take(80).collect(), cause };
            let (rule, after) = Rule::parse(rest).map_err(failed)?;
            rules.push(rule);
            rest = after;
        }
    }

    /// By the first rule that matches the whole subject.
    pub fn apply(&self, subject: &str) -> Option<String> {
        self.0.iter().find_map(|Rule { pattern, replacement, change_case }| {
            Some(change_case(&expand(replacement, &pattern.captures(subject)?)))
        })
    }
}

impl Rule {
    fn parse(text: &str) -> Result<(Self, &str), String> {
        let (pattern, replacement, rest) = match text.strip_prefix("DEFAULT") {
            Some(rest) => ("(?s:.*)", "$0", rest),
            None => {
                let body = text.strip_prefix("RULE:").ok_or("it is no rule")?;
                let (pattern, rest) = split_at_slash(body)?;
                let (replacement, rest) = split_at_slash(rest)?;
                (pattern, replacement, rest)
            }
        };
        let (flag, rest) = rest.split_once(',').unwrap_or((rest, ""));
        let change_case = match flag.trim() {
            "" => str::to_owned,
            "L" => str::to_lowercase,
            "U" => str::to_uppercase,
            _ => return Err("something follows the rule".into()),
        };
        let pattern = Regex::new(&format!("^(?:{pattern})$")).map_err(|it| it.to_string())?;
        Ok((Self { pattern, replacement: replacement.to_owned(), change_case }, rest))
    }
}

fn split_at_slash(text: &str) -> Result<(&str, &str), &'static str> {
    let mut is_escaped = false;
    let split = text.split_once(|c| {
        let is_end = c == '/' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        is_end
    });
    split.ok_or("a slash is missing")
}

/// As Java does it, where `$1a` is the first group and a letter.
fn expand(replacement: &str, groups: &Captures<'_>) -> String {
    let (mut name, mut chars) = (String::new(), replacement.chars().peekable());
    while let Some(c) = chars.next() {
        let mut group: Option<usize> = None;
        while c == '$'
            && let Some(digit) = chars.peek().and_then(|next| next.to_digit(10))
            && let longer = group.unwrap_or(0) * 10 + digit as usize
            && longer < groups.len()
        {
            group = chars.next().and(Some(longer));
        }
        match group {
            Some(group) => name += groups.get(group).map_or("", |it| it.as_str()),
            None if c == '\\' => name.extend(chars.next()),
            None => name.push(c),
        }
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_rule_that_matches_the_whole_subject_counts() {
        let rules = r"RULE:CN=(\w+)/$1x\/$7/U, RULE:^CN=(.*?),OU=(.*?),O=.*$/$1@$2/L,DEFAULT";
        let mapping = PrincipalMapping::parse(rules).unwrap();
        assert_eq!(mapping.apply("CN=ann").unwrap(), "ANNX/$7");
        assert_eq!(mapping.apply("CN=Bo,OU=Ops,O=shop").unwrap(), "bo@ops");
        assert_eq!(mapping.apply("O=shop,CN=ann").unwrap(), "O=shop,CN=ann");
        assert_eq!(PrincipalMapping::parse("RULE:CN=a/b/").unwrap().apply("CN=ab"), None);
    }

    #[test]
    fn a_broken_rule_is_shown() {
        for rules in ["DEFAULT,RULE:a/b", "DEFAULT,RULE:(/b/", "DEFAULT,RULE:a/b/X"] {
            let message = PrincipalMapping::parse(rules).unwrap_err().to_string();
            assert!(message.contains(&format!("{:?}", &rules[8..])), "{message}");
        }
    }
}
