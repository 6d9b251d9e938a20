use std::collections::BTreeSet;
use std::fmt::Display;

use super::Operation::{Read, Write};
use super::ResourceType::Topic;
use super::*;
use crate::Principal;

fn word<T: Copy + Display>(all: &[T], text: &str) -> T {
    *all.iter().find(|word| word.to_string() == text).expect(text)
}

/// `PERMISSION OPERATION TOPIC [USER [HOST]]`, where `a..` is a prefix.
fn acl(text: &str) -> Acl {
    let words: Vec<_> = text.split(' ').collect();
    let prefix = words[2].strip_suffix("..");
    Acl {
        resource_type: Topic,
        pattern_type: prefix.map_or(PatternType::Literal, |_| PatternType::Prefixed),
        name: prefix.unwrap_or(words[2]).into(),
        principal: format!("User:{}", words.get(3).unwrap_or(&"ann")),
        host: (*words.get(4).unwrap_or(&WILDCARD)).into(),
        operation: word(Operation::VALUES, words[1]),
        permission: word(Permission::VALUES, words[0]),
    }
}

fn acls(list: &str) -> Acls {
    let mut acls = Acls::default();
    list.split("; ").filter(|text| !text.is_empty()).for_each(|text| acls.insert(acl(text)));
    acls
}

fn ann() -> Caller {
    Caller { principal: Principal::user("ann"), host: "10.0.0.1".parse().unwrap() }
}

#[test]
fn an_acl_applies_by_name_user_and_host_and_deny_wins() {
    for (list, reads_orders) in [
        ("", false),
        ("Allow Read orders", true),
        ("Allow All orders", true),
        ("Allow Write orders", false),
        ("Allow Read order", false),
        ("Allow Read Orders", false),
        ("Allow Read *", true),
        ("Allow Read ord*", false),
        ("Allow Read ord..", true),
        ("Allow Read orders..", true),
        ("Allow Read orders-2..", false),
        ("Allow Read *..", false),
        ("Allow Read orders bob", false),
        ("Allow Read orders *", true),
        ("Allow Read orders ann 10.0.0.1", true),
        ("Allow Read orders ann ::ffff:10.0.0.1", true),
        ("Allow Read orders ann 10.0.0.2", false),
        ("Allow Read orders; Deny Read *", false),
        ("Allow Read *; Deny All o.. *", false),
        ("Allow Read *; Deny Write orders", true),
        ("Allow Read *; Deny Read orders bob", true),
        ("Allow Read *; Deny Read orders ann 10.0.0.2", true),
    ] {
        let allows = |kind| Policy::default().allows(&acls(list), &ann(), Read, kind, "orders");
        assert_eq!(allows(Topic), reads_orders, "{list}");
        assert!(!allows(ResourceType::Group), "{list}");
    }
}

#[test]
fn allowing_a_change_allows_looking_and_denying_it_denies_nothing_else() {
    let allowed = |list: &str| {
        let named = Operation::VALUES.iter().filter(|&&it| it != Operation::All);
        let allows =
            |it: &&Operation| Policy::default().allows(&acls(list), &ann(), **it, Topic, "t");
        named.filter(allows).map(Operation::to_string).collect::<Vec<_>>()
    };
    for operation in Operation::VALUES[1..].iter().map(Operation::to_string) {
        let implied = match operation.as_str() {
            "Read" | "Write" | "Delete" | "Alter" => Some("Describe"),
            "AlterConfigs" => Some("DescribeConfigs"),
            _ => None,
        };
        let mut others = allowed(&format!("Allow {operation} t"));
        others.remove(others.iter().position(|it| *it == operation).expect(&operation));
        assert_eq!(others, Vec::from_iter(implied), "{operation}");

        let mut rest = allowed("Allow All t");
        rest.retain(|it| *it != operation);
        assert_eq!(allowed(&format!("Allow All t; Deny {operation} t")), rest);
    }
}

#[test]
fn no_acl_binds_a_super_user() {
    let allows = |user: &str| {
        let policy = Policy { super_users: vec![user.into()], ..Policy::default() };
        policy.allows(&acls("Deny All * *"), &ann(), Read, Topic, "t")
    };
    assert!(allows("User:ann"));
    assert!(!allows("User:Ann") && !allows("User:*"));
}

#[test]
fn one_acl_for_anybody_closes_a_resource_that_was_open() {
    let policy = Policy { allows_if_no_acl: true, ..Policy::default() };
    for (list, is_open) in [
        ("", true),
        ("Allow Write u bob", true),
        ("Allow Write t bob", false),
        ("Deny Write t.. bob", false),
        ("Allow Write * bob", false),
    ] {
        assert_eq!(policy.allows(&acls(list), &ann(), Read, Topic, "t"), is_open, "{list}");
    }
}

#[test]
fn a_right_on_some_topic_is_one_that_no_denial_covers_whole() {
    for (list, writes_somewhere) in [
        ("", false),
        ("Allow Read t", false),
        ("Allow Write t bob", false),
        ("Allow Write t", true),
        ("Allow All t..", true),
        ("Allow Write t; Deny Write t", false),
        ("Allow Write t; Allow Write u; Deny Write t", true),
        ("Allow Write t..; Deny Write t", true),
        ("Allow Write t..; Deny Write tt..", true),
        ("Allow Write tt..; Deny Write t..", false),
        ("Allow Write t..; Deny All *", false),
        ("Allow Write *; Deny Write t..", true),
        ("Allow Write *; Deny Write *", false),
    ] {
        let allows = Policy::default().allows_on_some(&acls(list), &ann(), Write, Topic);
        assert_eq!(allows, writes_somewhere, "{list}");
    }
}

#[test]
fn the_lookup_finds_what_a_scan_of_all_acls_does() {
    // Few letters, so that prefixes nest, and two of them share their first byte.
    const LETTERS: [char; 5] = ['a', 'b', '*', 'é', 'ü'];
    let mut prefixes_found = 0;
    for seed in 0..50 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let name = |rng: &mut fastrand::Rng, lengths| -> String {
            (0..rng.usize(lengths)).map(|_| LETTERS[rng.usize(..LETTERS.len())]).collect()
        };
        let (mut acls, mut all) = (Acls::default(), BTreeSet::<Acl>::new());
        for _ in 0..150 {
            let mut new = acl(&format!("Allow Read {} u{}", name(rng, 1..5), rng.u8(..2)));
            new.pattern_type = *rng.choice(PatternType::VALUES).unwrap();
            new.resource_type = *rng.choice(&ResourceType::VALUES[..2]).unwrap();
            if rng.u8(..4) == 0 {
                let gone = rng.choice(&all).cloned().filter(|_| rng.bool()).unwrap_or(new);
                acls.remove(&gone);
                all.remove(&gone);
                assert!(!acls.contains(&gone));
            } else {
                acls.insert(new.clone());
                assert!(acls.contains(&new));
                all.insert(new);
            }

            let name = name(rng, 0..6);
            let applies = |acl: &&Acl| match acl.pattern_type {
                _ if acl.resource_type != Topic => false,
                PatternType::Literal => acl.name == name || acl.name == WILDCARD,
                PatternType::Prefixed => name.starts_with(&acl.name),
            };
            let found: BTreeSet<_> = acls.applying_to(Topic, &name).collect();
            assert_eq!(found, all.iter().filter(applies).collect(), "seed {seed}, {name:?}");
            prefixes_found +=
                found.iter().filter(|it| it.name.len() > 1 && it.name != name).count();
        }
        assert!(acls.iter().eq(&all) && acls.len() == all.len(), "seed {seed}");
        all.iter().for_each(|acl| acls.remove(acl));
        assert_eq!(acls, Acls::default(), "seed {seed}");
    }
    assert!(prefixes_found > 1000, "{prefixes_found}");
}
