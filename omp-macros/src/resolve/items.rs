//! The items that blocks of device code declare, which hide variables and macros from outside.

use syn::{Block, Error, Ident, Item, Result, Stmt, UseTree};

use crate::parse::syntax::name_of;
use crate::resolve::scope::Binding;

struct Declared {
    name: String,
    /// The id of the first variable that is bound inside its block.
    first_inner: u32,
    may_be_value: bool,
    may_be_macro: bool,
}

#[derive(Default)]
pub struct Items(Vec<Declared>);

/// The names that an import binds, each with whether it is `std`'s own name for that item.
pub fn imported(tree: &UseTree, is_from_std: Option<bool>) -> Vec<(&Ident, bool)> {
    match tree {
        UseTree::Path(path) => {
            let is_std = path.ident == "std" || path.ident == "core";
            imported(&path.tree, is_from_std.or(Some(is_std)))
        }
        UseTree::Name(leaf) => vec![(&leaf.ident, is_from_std == Some(true))],
        UseTree::Rename(leaf) => vec![(&leaf.rename, false)],
        UseTree::Glob(_) => Vec::new(),
        UseTree::Group(group) => {
            let each = group.items.iter();
            each.flat_map(|tree| imported(tree, is_from_std)).collect()
        }
    }
}

impl Items {
    /// Adds the block's items, and gives what [`Self::leave`] takes.
    pub fn enter(&mut self, block: &Block, first_inner: u32) -> usize {
        let outer = self.0.len();
        let mut add = |name: &Ident, may_be_value, may_be_macro| {
            self.0.push(Declared {
                name: name_of(name),
                first_inner,
                may_be_value,
                may_be_macro,
            });
        };
        for statement in &block.stmts {
            match statement {
                Stmt::Item(Item::Fn(item)) => add(&item.sig.ident, true, false),
                Stmt::Item(Item::Const(item)) => add(&item.ident, true, false),
                Stmt::Item(Item::Static(item)) => add(&item.ident, true, false),
                Stmt::Item(Item::Macro(item)) if let Some(name) = &item.ident => {
                    add(name, false, true);
                }
                Stmt::Item(Item::Use(item)) => (imported(&item.tree, None).into_iter())
                    .for_each(|(name, is_std)| add(name, true, !is_std)),
                _ => {}
            }
        }
        outer
    }

    pub fn leave(&mut self, outer: usize) {
        self.0.truncate(outer);
    }

    /// Whether `name` means an item, though there may be this variable too.
    pub fn has_value(&self, name: &Ident, variable: Option<&Binding>) -> bool {
        let is_later = |item: &Declared| variable.is_none_or(|own| item.first_inner > own.id);
        (self.0.iter())
            .any(|item| item.may_be_value && is_later(item) && item.name == name_of(name))
    }

    pub fn require_std_macro(&self, name: &Ident) -> Result<()> {
        match self
            .0
            .iter()
            .any(|item| item.may_be_macro && *name == item.name)
        {
            true => Err(Error::new(
                name.span(),
                super::std_macros::opaque(&name.to_string()),
            )),
            false => Ok(()),
        }
    }
}
