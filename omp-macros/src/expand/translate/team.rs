//! The constructs that the resolver has wrapped in a marker.

use omp_syntax::Expr as Tree;
use omp_syntax::team::Construct;
use syn::{Expr, ExprCall, Result};

use super::Translator;
use super::control::Kind;
use crate::parse::syntax::{position, start_of};

impl Translator<'_> {
    pub(super) fn team_construct(
        &mut self,
        construct: Construct,
        call: &mut ExprCall,
    ) -> Result<Tree> {
        let at = position(start_of(&call.func));
        let [Expr::Tuple(arguments), code] = &mut Vec::from_iter(&mut call.args)[..] else {
            unreachable!("the resolver wrote the call")
        };
        let arguments = self.exprs(&mut arguments.elems)?;
        let body = match construct {
            Construct::Unroll => self.boxed(code)?,
            _ => {
                self.inside(Kind::Construct, None, |this, _| this.boxed(code))?
                    .0
            }
        };
        Ok(Tree::Team {
            construct,
            arguments,
            body,
            at,
        })
    }
}
