/// Declares structs once; their codec, defaults and [schema](crate::schema) follow.
///
/// Fields stand in wire order, and tagged ones in the order of their tags. A field that a version
/// lacks is skipped on writing and takes its default on reading.
///
/// ```
/// use moldau_wire::{Reader, Writer, wire_structs};
///
/// wire_structs! {
///     pub struct Lease {
///         holder: String,                         // in every version
///         note: Option<String> [0.., null 2..],   // null from version 2 on, before that empty
///         epoch: i32 [1..] = -1,                  // from version 1 on, with a default
///         renewals: i64 [2.., tag 0],             // tagged: sent only if not the default
///     }
/// }
///
/// let mut writer = Writer::new(0, false);
/// writer.write(&Lease { holder: "a".into(), epoch: 7, ..Lease::default() });
/// let lease: Lease = Reader::new(writer.bytes(), 0, false).read()?;
/// assert_eq!((lease.note.as_deref(), lease.epoch), (Some(""), -1));
/// # Ok::<(), moldau_wire::DecodeError>(())
/// ```
#[macro_export]
macro_rules! wire_structs {
    ($(
        $(#[$struct_attribute:meta])*
        $visibility:vis struct $name:ident {$(
            $(#[$attribute:meta])*
            $field:ident: $type:ty
                $([$versions:pat $(, null $null:pat)? $(, tag $tag:literal)?])?
                $(= $default:expr)?
        ),* $(,)?}
    )*) => {$(
        $(#[$struct_attribute])*
        #[derive(Debug, Clone, PartialEq, Eq)]
        $visibility struct $name {
            $($(#[$attribute])* $visibility $field: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $crate::wire_structs!(@default $($default)?),)* }
            }
        }

        impl $crate::Nullable for $name {}

        // Which of the variables and patterns matter depends on the fields.
        #[allow(unused, unreachable_patterns)]
        impl $crate::Wire for $name {
            const SHAPE: $crate::schema::Shape = $crate::schema::Shape::Struct(&[$(
                $crate::schema::Field {
                    name: stringify!($field),
                    shape: <$type as $crate::Wire>::SHAPE,
                    is_in_version: |version| $crate::wire_structs!(@in version $($versions)?),
                    may_be_null_in_version: |version| {
                        $crate::wire_structs!(@in version $($($null)?)?)
                    },
                    tag: $crate::wire_structs!(@tag $($($tag)?)?),
                    default: || format!("{:?}", Self::default().$field),
                },
            )*]);

            fn decode(reader: &mut $crate::Reader<'_>) -> Result<Self, $crate::DecodeError> {
                let version = reader.version();
                let mut value = Self::default();
                $(
                    if $crate::wire_structs!(@in version $($versions)?)
                        && $crate::wire_structs!(@tag $($($tag)?)?).is_none()
                    {
                        value.$field = reader.read()?;
                        if !$crate::wire_structs!(@in version $($($null)?)?)
                            && $crate::Wire::is_null(&value.$field)
                        {
                            return Err($crate::DecodeError::UnexpectedNull);
                        }
                    }
                )*
                reader.tagged_fields(|tag, reader| {
                    $($($(
                        if tag == $tag && matches!(version, $versions) {
                            value.$field = reader.read()?;
                        }
                    )?)?)*
                    Ok(())
                })?;
                Ok(value)
            }

            fn set_throttle_time(&mut self, ms: i32) {
                $($crate::wire_structs!(@throttle $field self.$field = ms);)*
            }

            fn throttle_time(&self) -> Option<i32> {
                None$(.or($crate::wire_structs!(@throttled $field self.$field)))*
            }

            fn encode(&self, writer: &mut $crate::Writer) {
                let version = writer.version();
                $(
                    if $crate::wire_structs!(@in version $($versions)?)
                        && $crate::wire_structs!(@tag $($($tag)?)?).is_none()
                    {
                        if $crate::wire_structs!(@in version $($($null)?)?) {
                            $crate::Wire::encode(&self.$field, writer);
                        } else {
                            $crate::Wire::encode_non_null(&self.$field, writer);
                        }
                    }
                )*
                let Some(count_at) = writer.begin_tagged_fields() else { return };
                $($($(
                    if matches!(version, $versions) && self.$field != Self::default().$field {
                        writer.tagged_field(count_at, $tag, &self.$field);
                    }
                )?)?)*
            }
        }
    )*};
    (@throttle throttle_time_ms $assignment:expr) => { $assignment };
    (@throttle $other:ident $assignment:expr) => {};
    (@throttled throttle_time_ms $value:expr) => { Some($value) };
    (@throttled $other:ident $value:expr) => { None };
    (@default) => { Default::default() };
    (@default $default:expr) => { $default };
    (@in $version:ident) => { true };
    (@in $version:ident $versions:pat) => { matches!($version, $versions) };
    (@tag) => { None::<u32> };
    (@tag $tag:literal) => { Some::<u32>($tag) };
}
