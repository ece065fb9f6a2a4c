//! The typed parts of a [`Diagnosis`](crate::Diagnosis).
