//! The regular expressions that requests carry.
//!
//! A pattern becomes an automaton whose states are built as names reach them. A byte then takes one
//! lookup however large the pattern is, and the building, which is all that can be slow, is metered.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use regex_automata::Anchored;
use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::{self, WhichCaptures};
use regex_automata::util::start;
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Hir, HirKind, Look};

/// Enough for a choice among some hundreds of names.
const MAX_COMPILED_BYTES: usize = 1 << 20;
/// For one [`Matcher`], in bytes of states read or built.
const MAX_WORK: usize = 8 << 20;
/// Each needs a byte from 0x80 on, and so does each gap between two.
const MAX_WIDE_CHARACTERS: usize = 63;

/// In RE2's syntax, without Unicode classes. It matches whole names.
#[derive(Debug, Clone)]
pub struct Pattern {
    automaton: Arc<DFA>,
    /// The characters outside ASCII that it names, in order.
    wide: Vec<char>,
    /// What any step may take that the sizes of its two states do not show.
    unseen_work: usize,
}

/// Holds many names against one pattern, with a limit on the work for all of them.
#[derive(Debug)]
pub struct Matcher<'a> {
    pattern: &'a Pattern,
    cache: Cache,
    sizes: HashMap<LazyStateID, usize>,
    work_left: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct PatternError(String);

impl Pattern {
    pub fn new(text: &str) -> Result<Self, PatternError> {
        let wide = Vec::from_iter(BTreeSet::from_iter(text.chars().filter(|it| !it.is_ascii())));
        if wide.len() > MAX_WIDE_CHARACTERS {
            let cause = format!("it has over {MAX_WIDE_CHARACTERS} characters outside ASCII");
            return Err(PatternError(cause));
        }
        let spell = |character| match byte_for(&wide, character) {
            byte @ 0x80.. => format!(r"\x{byte:x}"),
            _ => character.to_string(),
        };
        let text: String = escape_quoted(text).chars().map(spell).collect();
        let parsed = ParserBuilder::new().unicode(false).utf8(false).build().parse(&text);
        let parsed = parsed.map_err(misspelt)?;
        let looks_ahead = looks_ahead(&parsed, true);
        let whole = Hir::concat(vec![parsed, Hir::look(Look::End)]);

        let too_large =
            || PatternError(format!("it is over {} KiB once compiled", MAX_COMPILED_BYTES >> 10));
        let config = (thompson::Config::new().utf8(false).which_captures(WhichCaptures::None))
            .nfa_size_limit(Some(MAX_COMPILED_BYTES));
        let compiled = thompson::Compiler::new().configure(config).build_from_hir(&whole);
        let compiled = compiled.map_err(|_| too_large())?;
        let unseen_work = if looks_ahead { compiled.states().len() } else { 0 };
        let automaton = (DFA::builder().configure(DFA::config().cache_capacity(2 * MAX_WORK)))
            .build_from_nfa(compiled);
        Ok(Self { automaton: Arc::new(automaton.map_err(|_| too_large())?), wide, unseen_work })
    }

    pub fn matcher(&self) -> Matcher<'_> {
        let cache = self.automaton.create_cache();
        Matcher { pattern: self, cache, sizes: HashMap::new(), work_left: MAX_WORK }
    }

    /// With no limit on the work, so only for a pattern of one's own.
    pub fn matches(&self, name: &str) -> bool {
        Matcher { work_left: usize::MAX, ..self.matcher() }.matches(name) == Ok(true)
    }
}

impl Matcher<'_> {
    /// Fails once the work is used up.
    pub fn matches(&mut self, name: &str) -> Result<bool, PatternError> {
        let Pattern { automaton, wide, .. } = self.pattern;
        let anchored = start::Config::new().anchored(Anchored::Yes);
        let mut state = self.metered(0, |cache| automaton.start_state(cache, &anchored).ok())?;
        for byte in name.chars().map(|character| byte_for(wide, character)) {
            // Only the end of a name can match, so a dead end is the only special state on the way.
            if state.is_tagged() {
                return Ok(false);
            }
            state = match automaton.next_state_untagged(&self.cache, state, byte) {
                next if next.is_unknown() => {
                    self.step(state, |cache| automaton.next_state(cache, state, byte).ok())?
                }
                next => next,
            };
        }
        // This step too is worked out only once for each state.
        let end = self.metered(0, |cache| automaton.next_eoi_state(cache, state).ok())?;
        Ok(end.is_match())
    }

    /// Working out a step reads the state that it leaves, and builds the one that it reaches.
    fn step(
        &mut self,
        from: LazyStateID,
        step: impl FnOnce(&mut Cache) -> Option<LazyStateID>,
    ) -> Result<LazyStateID, PatternError> {
        let next = self.metered(self.size_of(from) + self.pattern.unseen_work, step)?;
        self.work_left = self.work_left.saturating_sub(self.size_of(next));
        Ok(next)
    }

    /// Notes the size of the state that `find` gives, if it had to build that.
    fn metered(
        &mut self,
        work: usize,
        find: impl FnOnce(&mut Cache) -> Option<LazyStateID>,
    ) -> Result<LazyStateID, PatternError> {
        let too_costly =
            || PatternError("it takes too much work to match; use a simpler one".into());
        self.work_left = self.work_left.checked_sub(work).ok_or_else(too_costly)?;
        let before = self.cache.memory_usage();
        let state = find(&mut self.cache).ok_or_else(too_costly)?;
        if let size @ 1.. = self.cache.memory_usage().saturating_sub(before) {
            self.sizes.insert(state, size);
        }
        Ok(state)
    }

    fn size_of(&self, state: LazyStateID) -> usize {
        self.sizes.get(&state).copied().unwrap_or(0)
    }
}

/// Whether more of the pattern can follow an assertion that depends on the next byte.
fn looks_ahead(part: &Hir, is_last: bool) -> bool {
    match part.kind() {
        HirKind::Look(Look::Start) => false,
        HirKind::Look(_) => !is_last,
        HirKind::Concat(parts) => {
            (1..).zip(parts).any(|(nth, part)| looks_ahead(part, is_last && nth == parts.len()))
        }
        HirKind::Repetition(repeated) => looks_ahead(&repeated.sub, false),
        other => other.subs().iter().any(|part| looks_ahead(part, is_last)),
    }
}

/// One byte for each character, in the same order as far as the pattern can tell, so that `.` and
/// ranges work without the cost of Unicode.
fn byte_for(wide: &[char], character: char) -> u8 {
    if character.is_ascii() {
        return character as u8;
    }
    0x80 + wide.binary_search(&character).map_or_else(|gap| 2 * gap, |at| 2 * at + 1) as u8
}

/// On one line, and without the whole pattern.
fn misspelt(error: regex_syntax::Error) -> PatternError {
    PatternError(match error {
        regex_syntax::Error::Parse(error) => error.kind().to_string(),
        regex_syntax::Error::Translate(error) => error.kind().to_string(),
        _ => "it is not a regular expression".into(),
    })
}

/// Spells out `\Q...\E`, which is what Java's `Pattern.quote` writes.
fn escape_quoted(mut text: &str) -> String {
    let mut plain = String::new();
    while let Some((before, after)) = text.split_once('\\') {
        plain += before;
        if let Some(quoted) = after.strip_prefix('Q') {
            let literal;
            (literal, text) = quoted.split_once(r"\E").unwrap_or((quoted, ""));
            plain += &regex_syntax::escape(literal);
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
    use super::{Pattern, PatternError};

    fn count(pattern: &str, names: &[String]) -> Result<usize, PatternError> {
        let pattern = Pattern::new(pattern).unwrap();
        let mut matcher = pattern.matcher();
        names.iter().map(|name| matcher.matches(name).map(usize::from)).sum()
    }

    fn random_names(count: usize, length: usize) -> Vec<String> {
        let mut rng = fastrand::Rng::with_seed(1);
        (0..count).map(|_| (0..length).map(|_| rng.lowercase()).collect()).collect()
    }

    #[test]
    fn matches_whole_names_and_honours_quoting() {
        for (pattern, name, matches) in [
            ("a|b.", "bc", true),
            ("a|b.", "abc", false),
            ("a|ab", "ab", true),
            ("a.*?", "abc", true),
            ("^a$", "a", true),
            ("a*", "", true),
            ("a", "ab", false),
            ("ab", "ax", false),
            (r"(?i)orders\b.\w+", "ORDERS-x1", true),
            (r"\Qa.b\E-\d", "a.b-1", true),
            (r"\Qa.b\E-\d", "axb-1", false),
            (r"\\Q", r"\Q", true),
            (r"\Qa(", "a(", true),
            ("caf.", "café", true),
            ("café+", "caféé", true),
            ("café", "cafè", false),
            ("[α-ω][^ω]", "μé", true),
            ("[α-ω]", "é", false),
        ] {
            assert_eq!(Pattern::new(pattern).unwrap().matches(name), matches, "{pattern} {name}");
        }
        let (wide, deep) =
            (String::from_iter('\u{400}'..'\u{440}'), "(".repeat(9999) + &")".repeat(9999));
        for bad in ["a)(b", "\\", "(a{1000}){1000}", r"\p{L}", "(?=a)a", &wide, &deep] {
            assert!(Pattern::new(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn everyday_patterns_match_many_names_within_the_limit() {
        let names = random_names(5000, 20);
        assert_eq!(count(&format!("^({})$", names[..500].join("|")), &names), Ok(500));
        let parts: Vec<_> =
            names[..30].iter().map(|name| format!(".*{}.*", &name[5..12])).collect();
        assert_eq!(count(&parts.join("|"), &names), Ok(30));
    }

    #[test]
    fn a_pattern_whose_states_never_repeat_is_given_up_on() {
        let names = random_names(500, 249);
        let error = count(".*[a-m].{200}", &names).unwrap_err();
        assert!(error.to_string().contains("too much work"), "{error}");
        assert!(count(".*[a-m].{11}", &names).is_ok());
        assert!(count(".*[a-m].{11}$(?:a?){2000}", &names).is_err());
        assert_eq!(count(".*[a-m].{200}", &["a".repeat(201), "z".repeat(201)]), Ok(1));
    }
}
