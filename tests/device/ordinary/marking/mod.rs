//! Generic code, and code with few attributes.
