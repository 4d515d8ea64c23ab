//! What each of Rust's binary operators is to the compiler.

use omp_syntax::{BinaryOperator, Comparison};
use syn::BinOp;

pub enum Operator {
    Arithmetic(BinaryOperator),
    Update(BinaryOperator),
    Compare(Comparison),
    And,
    Or,
}

pub fn operator_of(op: &BinOp) -> Option<Operator> {
    macro_rules! table {
        ($($plain:ident $update:ident)*; $($comparison:ident)*) => {
            match op {
                $(BinOp::$plain(_) => Some(Operator::Arithmetic(BinaryOperator::$plain)),)*
                $(BinOp::$update(_) => Some(Operator::Update(BinaryOperator::$plain)),)*
                $(BinOp::$comparison(_) => Some(Operator::Compare(Comparison::$comparison)),)*
                BinOp::And(_) => Some(Operator::And),
                BinOp::Or(_) => Some(Operator::Or),
                _ => None,
            }
        };
    }
    table!(Add AddAssign Sub SubAssign Mul MulAssign Div DivAssign Rem RemAssign BitAnd BitAndAssign BitOr BitOrAssign
        BitXor BitXorAssign Shl ShlAssign Shr ShrAssign; Eq Ne Lt Le Gt Ge)
}

pub fn is_update(op: &BinOp) -> bool {
    matches!(operator_of(op), Some(Operator::Update(_)))
}
