//! Write a pass for swayopt.
