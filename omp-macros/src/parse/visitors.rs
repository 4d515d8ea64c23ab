//! `syn`'s visitors, behind `dyn`.
//!
//! Each type that implements one of `syn`'s own gets a copy of its whole walk, which slows this
//! crate's build. These traits have the same methods for the nodes that we use, and all share one walk.

macro_rules! visitor {
    ($module:ident::$name:ident$(<$life:lifetime>)? of $reference:ident { $($method:ident($node:ty);)* } $($leaf:ident($tokens:ty) => $walk:ident;)*) => {
        pub mod $module {
            pub trait Erased {
                fn erased(&mut self) -> &mut dyn $name;
            }

            impl<V: $name> Erased for V {
                fn erased(&mut self) -> &mut dyn $name {
                    self
                }
            }

            pub trait $name: Erased {
                $(fn $method(&mut self, node: $reference!($node)) {
                    $method(self.erased(), node);
                })*

                $(fn $leaf(&mut self, node: $reference!($tokens)) {
                    super::$walk(self.erased(), node);
                })*
            }

            struct Walk<'a>(&'a mut dyn $name);

            impl syn::$module::$name$(<$life>)? for Walk<'_> {
                $(fn $method(&mut self, node: $reference!($node)) {
                    self.0.$method(node);
                })*

                $(fn $leaf(&mut self, tokens: $reference!($tokens)) {
                    self.0.$leaf(tokens);
                })*
            }

            $(
                /// Visits what is inside the node.
                pub fn $method(visitor: &mut dyn $name, node: $reference!($node)) {
                    syn::$module::$method(&mut Walk(visitor), node);
                }
            )*
        }
    };
}

macro_rules! shared {
    ($node:ty) => {
        &$node
    };
}

macro_rules! exclusive {
    ($node:ty) => {
        &mut $node
    };
}

visitor! {
    visit::Visit<'_> of shared {
        visit_arm(syn::Arm);
        visit_attribute(syn::Attribute);
        visit_block(syn::Block);
        visit_expr(syn::Expr);
        visit_expr_closure(syn::ExprClosure);
        visit_expr_let(syn::ExprLet);
        visit_expr_method_call(syn::ExprMethodCall);
        visit_expr_return(syn::ExprReturn);
        visit_expr_struct(syn::ExprStruct);
        visit_fn_arg(syn::FnArg);
        visit_ident(proc_macro2::Ident);
        visit_item(syn::Item);
        visit_item_trait(syn::ItemTrait);
        visit_label(syn::Label);
        visit_local(syn::Local);
        visit_macro(syn::Macro);
        visit_pat(syn::Pat);
        visit_pat_ident(syn::PatIdent);
        visit_path_arguments(syn::PathArguments);
        visit_path_segment(syn::PathSegment);
        visit_signature(syn::Signature);
        visit_stmt(syn::Stmt);
        visit_stmt_macro(syn::StmtMacro);
        visit_type(syn::Type);
        visit_type_array(syn::TypeArray);
        visit_type_impl_trait(syn::TypeImplTrait);
    }
}

visitor! {
    visit_mut::VisitMut of exclusive {
        visit_attribute_mut(syn::Attribute);
        visit_block_mut(syn::Block);
        visit_data_mut(syn::Data);
        visit_expr_array_mut(syn::ExprArray);
        visit_expr_binary_mut(syn::ExprBinary);
        visit_expr_call_mut(syn::ExprCall);
        visit_expr_closure_mut(syn::ExprClosure);
        visit_expr_match_mut(syn::ExprMatch);
        visit_expr_method_call_mut(syn::ExprMethodCall);
        visit_expr_mut(syn::Expr);
        visit_expr_repeat_mut(syn::ExprRepeat);
        visit_expr_struct_mut(syn::ExprStruct);
        visit_expr_tuple_mut(syn::ExprTuple);
        visit_expr_while_mut(syn::ExprWhile);
        visit_field_mut(syn::Field);
        visit_field_pat_mut(syn::FieldPat);
        visit_field_value_mut(syn::FieldValue);
        visit_file_mut(syn::File);
        visit_fn_arg_mut(syn::FnArg);
        visit_generic_argument_mut(syn::GenericArgument);
        visit_ident_mut(proc_macro2::Ident);
        visit_impl_item_fn_mut(syn::ImplItemFn);
        visit_item_fn_mut(syn::ItemFn);
        visit_item_impl_mut(syn::ItemImpl);
        visit_item_mut(syn::Item);
        visit_item_trait_mut(syn::ItemTrait);
        visit_item_use_mut(syn::ItemUse);
        visit_lifetime_mut(syn::Lifetime);
        visit_local_init_mut(syn::LocalInit);
        visit_local_mut(syn::Local);
        visit_macro_mut(syn::Macro);
        visit_pat_ident_mut(syn::PatIdent);
        visit_pat_mut(syn::Pat);
        visit_pat_struct_mut(syn::PatStruct);
        visit_path_mut(syn::Path);
        visit_signature_mut(syn::Signature);
        visit_stmt_mut(syn::Stmt);
        visit_trait_item_fn_mut(syn::TraitItemFn);
        visit_type_impl_trait_mut(syn::TypeImplTrait);
        visit_type_mut(syn::Type);
        visit_type_param_bound_mut(syn::TypeParamBound);
    }
    // `syn` has no functions that walk these.
    visit_attributes_mut(Vec<syn::Attribute>) => each_attribute;
    visit_token_stream_mut(proc_macro2::TokenStream) => no_tokens;
}

fn each_attribute(visitor: &mut dyn visit_mut::VisitMut, attributes: &mut [syn::Attribute]) {
    (attributes.iter_mut()).for_each(|own| visitor.visit_attribute_mut(own));
}

fn no_tokens(_: &mut dyn visit_mut::VisitMut, _: &mut proc_macro2::TokenStream) {}
