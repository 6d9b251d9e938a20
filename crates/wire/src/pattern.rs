//! The regular expressions that requests carry.

use regex_lite::{Regex, RegexBuilder};

/// Enough for a choice among some hundreds of names.
const MAX_COMPILED_BYTES: usize = 512 << 10;
/// Matching takes about the compiled size again for each group that captures.
const MAX_MATCHING_BYTES: usize = 16 << 20;

/// In RE2's syntax, without Unicode classes. It matches whole names, in linear time.
#[derive(Debug, Clone)]
pub struct Pattern(Regex);

#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct PatternError(regex_lite::Error);

impl Pattern {
    pub fn new(text: &str) -> Result<Self, PatternError> {
        let compile = |text: &str, limit| {
            RegexBuilder::new(text).size_limit(limit).build().map_err(PatternError)
        };
        let text = escape_quoted(text);
        // Alone first, or a stray bracket could close the group around it.
        let groups = compile(&text, MAX_COMPILED_BYTES)?.captures_len();
        let limit = MAX_COMPILED_BYTES.min(MAX_MATCHING_BYTES / groups);
        compile(&format!("^(?:{text})$"), limit).map(Self)
    }

    pub fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
    }
}

/// Spells out `\Q...\E`, which is what Java's `Pattern.quote` writes.
fn escape_quoted(mut text: &str) -> String {
    let mut plain = String::new();
    while let Some((before, after)) = text.split_once('\\') {
        plain += before;
        if let Some(quoted) = after.strip_prefix('Q') {
            let literal;
            (literal, text) = quoted.split_once(r"\E").unwrap_or((quoted, ""));
            plain += &regex_lite::escape(literal);
        } else {
            let mut rest = after.chars();
            plain.push('\\');
            plain.extend(rest.next());
            text = rest.as_str();
        }
    }
    plain + text
}

#[cfg(test)]
mod tests {
    use super::Pattern;

    #[test]
    fn matches_whole_names_and_honours_quoting() {
        for (pattern, name, matches) in [
            ("a|b.", "bc", true),
            ("a|b.", "abc", false),
            (r"\Qa.b\E-\d", "a.b-1", true),
            (r"\Qa.b\E-\d", "axb-1", false),
            (r"\\Q", r"\Q", true),
            (r"\Qa(", "a(", true),
        ] {
            assert_eq!(Pattern::new(pattern).unwrap().matches(name), matches, "{pattern} {name}");
        }
        for bad in ["a)(b", "\\", "(a{1000}){1000}"] {
            assert!(Pattern::new(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn groups_that_capture_count_towards_the_size() {
        let names = |open: &str, count| {
            let each = (0..count).map(|number| format!("{open}orders-{number})"));
            Pattern::new(&each.collect::<Vec<_>>().join("|"))
        };
        assert!(names("(", 100).unwrap().matches("orders-99"));
        assert!(names("(?:", 500).unwrap().matches("orders-499"));
        assert!(names("(", 500).is_err());
        assert!(Pattern::new(&"()".repeat(4000)).is_err());
    }
}
