//! Messages to the user.

/// Writes to standard error. If that is full or closed there is nobody to tell, where `eprint!` would panic.
macro_rules! tell {
    ($($format:tt)*) => {{ _ = std::io::Write::write_fmt(&mut std::io::stderr(), format_args!($($format)*)); }};
}
pub(crate) use tell;
