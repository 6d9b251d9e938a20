//! The types that a setting can have, and how each is read from text.

/// A setting's type as clients see it. `kind as i8` is its number in DescribeConfigs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(i8)]
pub enum Kind {
    Boolean = 1,
    String = 2,
    Int = 3,
    Short = 4,
    Long = 5,
    Double = 6,
    List = 7,
    Password = 9,
}

/// A Rust type that a setting can be read into.
pub(crate) trait Value: Sized {
    const KIND: Kind;
    /// What a valid value looks like, completing "expected ...". For a list, one item.
    const FORM: &'static str = "text";
    /// The only words allowed, if there is such a set.
    const CHOICES: &'static [&'static str] = &[];

    fn parse(text: &str) -> Option<Self>;

    /// The value when nobody set the key, for types that can tell that from its default.
    fn unset() -> Option<Self> {
        None
    }
}

/// The items of a comma-separated list, trimmed. Blank text is the empty list.
pub fn list_items(text: &str) -> impl Iterator<Item = &str> {
    let blank = text.trim().is_empty();
    text.split(',').map(str::trim).filter(move |_| !blank)
}

macro_rules! from_str_values {
    ($($ty:ty: $kind:ident, $form:literal;)+) => {$(
        impl Value for $ty {
            const KIND: Kind = Kind::$kind;
            const FORM: &'static str = $form;

            fn parse(text: &str) -> Option<Self> {
                text.parse().ok()
            }
        }
    )+};
}

from_str_values! {
    bool: Boolean, "true or false";
    String: String, "text";
    i16: Short, "a 16-bit integer";
    i32: Int, "a 32-bit integer";
    i64: Long, "a 64-bit integer";
    f64: Double, "a number";
}

impl<T: Value> Value for Option<T> {
    const KIND: Kind = T::KIND;
    const FORM: &'static str = T::FORM;
    const CHOICES: &'static [&'static str] = T::CHOICES;

    fn parse(text: &str) -> Option<Self> {
        if text.is_empty() && matches!(T::KIND, Kind::String | Kind::Password) {
            return Some(None);
        }
        T::parse(text).map(Some)
    }

    fn unset() -> Option<Self> {
        Some(None)
    }
}

impl<T: Value> Value for Vec<T> {
    const KIND: Kind = Kind::List;
    const FORM: &'static str = T::FORM;
    const CHOICES: &'static [&'static str] = T::CHOICES;

    fn parse(text: &str) -> Option<Self> {
        list_items(text).map(|item| T::parse(item).filter(|_| !item.is_empty())).collect()
    }
}

/// Declares an enum whose variants are the words that a setting allows.
macro_rules! choice {
    (
        $(#[$meta:meta])*
        $vis:vis enum $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $word:literal,)+ }
    ) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        $vis enum $name { $($(#[$variant_meta])* $variant,)+ }

        impl $crate::value::Value for $name {
            const KIND: $crate::Kind = $crate::Kind::String;
            const CHOICES: &'static [&'static str] = &[$($word),+];

            fn parse(text: &str) -> Option<Self> {
                match text {
                    $($word => Some(Self::$variant),)+
                    _ => None,
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(match self { $(Self::$variant => $word,)+ })
            }
        }
    };
}
pub(crate) use choice;
