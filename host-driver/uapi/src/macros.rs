//! Declarations that also record what C must agree with.

/// Declares structures, each with its C name and size. Deriving `IntoBytes` rules out hidden padding.
macro_rules! layouts {
    ($(
        $(#[$doc:meta])*
        struct $name:ident($c_name:ident, $bytes:literal) { $($field:ident: $ty:ty),* $(,)? }
    )*) => {
        $(
            $(#[$doc])*
            #[doc = concat!("\n\nIn C, `struct ", stringify!($c_name), "`.")]
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            #[derive(zerocopy::FromBytes, zerocopy::IntoBytes, zerocopy::Immutable, zerocopy::KnownLayout)]
            #[repr(C)]
            #[allow(missing_docs)]
            pub struct $name { $(pub $field: $ty,)* }

            impl Default for $name {
                fn default() -> Self {
                    zerocopy::FromZeros::new_zeroed()
                }
            }

            const _: () = assert!(size_of::<$name>() == $bytes);
        )*

        pub(crate) const LAYOUTS: &[crate::check::Layout] = &[$(crate::check::Layout {
            name: stringify!($c_name),
            bytes: size_of::<$name>(),
            fields: &[$((stringify!($field), std::mem::offset_of!($name, $field), size_of::<$ty>()),)*],
        },)*];
    };
}

/// Declares groups of constants. A constant's C name is its group's prefix and its own.
macro_rules! constants {
    ($(
        $(#[$doc:meta])*
        mod $group:ident($prefix:literal): $ty:ty { $($name:ident = $value:expr),* $(,)? }
    )*) => {
        $(
            $(#[$doc])*
            pub mod $group {$(
                #[doc = concat!("`", $prefix, stringify!($name), "`.")]
                pub const $name: $ty = $value;
            )*}
        )*

        pub(crate) const CONSTANTS: &[(&str, u64)] =
            &[$($((concat!($prefix, stringify!($name)), $group::$name as u64),)*)*];
    };
}

/// Ties each argument to its request, and holds that to the number that C computes.
macro_rules! ioctls {
    ($($argument:ident: $c_name:ident = $direction:ident($number:expr), $code:literal;)*) => {
        $(
            impl crate::Ioctl for $argument {
                const NAME: &str = stringify!($c_name);
                const REQUEST: crate::Request = crate::Request::$direction($number, size_of::<Self>());
            }

            const _: () = assert!(<$argument as crate::Ioctl>::REQUEST.0 == $code);
        )*

        pub(crate) const REQUESTS: &[(&str, u64)] = &[$((stringify!($c_name), $code),)*];
    };
}
