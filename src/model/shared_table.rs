//! Several sets of settings that are written in one table.

/// Defines a struct whose fields all take their keys from one table.
///
/// The scenario reader deals the keys to each field in turn and, unlike `#[serde(flatten)]`, keeps
/// the place of an error. Required keys go in the last field, so that a misspelt one is reported
/// as such and not as missing.
macro_rules! shared_table {
    ($(#[$attribute:meta])* pub struct $name:ident { $(pub $field:ident: $type:ty,)* }) => {
        $(#[$attribute])*
        #[derive(schemars::JsonSchema)]
        #[schemars(deny_unknown_fields)]
        pub struct $name {
            $(#[schemars(flatten)] pub $field: $type,)*
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                #[derive(serde::Deserialize)]
                struct Parts($($type),*);
                Parts::deserialize(from).map(|Parts($($field),*)| Self { $($field),* })
            }
        }
    };
}
pub(crate) use shared_table;
