//! The fixed words of an ACL. `word as i8` is its number in Kafka's requests.

use std::fmt;

macro_rules! words {
    ($($(#[$meta:meta])* $name:ident { $($variant:ident = $code:literal,)+ })+) => {$(
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(i8)]
        #[non_exhaustive]
        pub enum $name { $($variant = $code,)+ }

        impl $name {
            pub const VALUES: &[Self] = &[$(Self::$variant),+];

            pub fn from_code(code: i8) -> Option<Self> {
                Self::VALUES.iter().copied().find(|&word| word as i8 == code)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(self, f)
            }
        }
    )+};
}

words! {
    /// What kind of thing an ACL is about.
    ResourceType {
        Topic = 2,
        Group = 3,
        Cluster = 4,
        TransactionalId = 5,
        DelegationToken = 6,
        User = 7,
    }
    /// Whether an ACL's name is a whole name or the start of one.
    PatternType {
        Literal = 3,
        Prefixed = 4,
    }
    /// What is done to a resource.
    Operation {
        All = 2,
        Read = 3,
        Write = 4,
        Create = 5,
        Delete = 6,
        Alter = 7,
        Describe = 8,
        ClusterAction = 9,
        DescribeConfigs = 10,
        AlterConfigs = 11,
        IdempotentWrite = 12,
        CreateTokens = 13,
        DescribeTokens = 14,
        TwoPhaseCommit = 15,
    }
    /// Where both apply, `Deny` wins.
    Permission {
        Deny = 2,
        Allow = 3,
    }
}
