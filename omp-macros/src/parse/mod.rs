//! Directives and clauses as data, and small questions about the user's syntax.
//!
//! May import: no other layer.

pub mod atomic;
pub mod chain;
pub mod conditions;
pub mod directive;
pub mod exits;
pub mod map_clause;
pub mod operators;
pub mod paths;
pub mod precedence;
pub mod private_clauses;
pub mod reduction;
pub mod syntax;
pub mod task_clauses;
pub mod team_clauses;
pub mod visitors;
