//! Points and unit vectors. On a device each is the vector that it holds, and shares its code.

use nalgebra::{Matrix, Matrix4, Point, Point2, Point3, SVector, Unit};
use nalgebra::{Vector2, Vector3, Vector4};
use omp_macros::device_library;

use super::operators::borrowed;
use crate::api::library::number::{DeviceFloat, DeviceNum};
use crate::witness::operators::{self, Arithmetic};
use crate::witness::{Describe, DeviceOperator, Table};

pub mod methods {
    pub use super::TransformMethods as _;
    pub use super::{Point2Methods as _, Point3Methods as _, PointMethods as _, UnitMethods as _};
}

/// rustc has already checked which operators a point has.
macro_rules! as_vectors {
    ($([$($generics:tt)*] $own:ty, $other:ty => $left:ty, $right:ty;)*) => {$(
        borrowed!(@one [const D: usize, $($generics)*] $left, $right => $own, $other);
    )*};
}

as_vectors! {
    [] Point<T, D>, Point<T, D> => SVector<T, D>, SVector<T, D>;
    [] Point<T, D>, &Point<T, D> => SVector<T, D>, SVector<T, D>;
    [] &Point<T, D>, Point<T, D> => SVector<T, D>, SVector<T, D>;
    [] &Point<T, D>, &Point<T, D> => SVector<T, D>, SVector<T, D>;
    [R, C, S] Point<T, D>, Matrix<T, R, C, S> => SVector<T, D>, Matrix<T, R, C, S>;
    [R, C, S] Point<T, D>, &Matrix<T, R, C, S> => SVector<T, D>, Matrix<T, R, C, S>;
    [R, C, S] &Point<T, D>, Matrix<T, R, C, S> => SVector<T, D>, Matrix<T, R, C, S>;
    [R, C, S] &Point<T, D>, &Matrix<T, R, C, S> => SVector<T, D>, Matrix<T, R, C, S>;
    [R, C, S] Matrix<T, R, C, S>, Point<T, D> => Matrix<T, R, C, S>, SVector<T, D>;
    [R, C, S] Matrix<T, R, C, S>, &Point<T, D> => Matrix<T, R, C, S>, SVector<T, D>;
    [R, C, S] &Matrix<T, R, C, S>, Point<T, D> => Matrix<T, R, C, S>, SVector<T, D>;
    [R, C, S] &Matrix<T, R, C, S>, &Point<T, D> => Matrix<T, R, C, S>, SVector<T, D>;
    [] Point<T, D>, T => SVector<T, D>, T;
    [] &Point<T, D>, T => SVector<T, D>, T;
    [] T, Point<T, D> => T, SVector<T, D>;
    [] T, &Point<T, D> => T, SVector<T, D>;
    [] Point<T, D>, () => SVector<T, D>, ();
    [] &Point<T, D>, () => SVector<T, D>, ();
    [] Unit<SVector<T, D>>, () => SVector<T, D>, ();
}

macro_rules! forwarded {
    ($([$($generics:tt)*] $operator:ident $own:ty, $other:ty => $describer:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: DeviceNum, const D: usize, $($generics)*> DeviceOperator<operators::$operator, $other> for $own {
            fn describer() -> impl Describe {
                $describer
            }
        }
    )*};
}

forwarded! {
    [I] Index Point<T, D>, I => Table::builtin;
    [I] Index Unit<SVector<T, D>>, I => Table::builtin;
    [] From Point<T, D>, [T; D] => <SVector<T, D> as DeviceOperator<operators::From, [T; D]>>::describer();
    [] From [T; D], Point<T, D> => <[T; D] as DeviceOperator<operators::From, SVector<T, D>>>::describer();
}

#[device_library]
impl<T: DeviceNum, const D: usize> DeviceOperator<operators::From, SVector<T, D>> for Point<T, D> {
    fn from(vector: SVector<T, D>) -> Point<T, D> {
        assume!(vector)
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T: DeviceNum, const D: usize> PointMethods<T, D> for Point<T, D> {
    fn origin() -> Point<T, D> {
        assume!(SVector::<T, D>::zeros())
    }

    fn len(&self) -> usize {
        D
    }

    fn map<U: DeviceNum, F: FnMut(T) -> U>(&self, change: F) -> Point<U, D> {
        assume!(self.coords.map(change))
    }

    fn lerp(&self, other: &Point<T, D>, t: T) -> Point<T, D> {
        assume!(self.coords.lerp(&other.coords, t))
    }

    fn inf(&self, other: &Point<T, D>) -> Point<T, D>
    where
        T: PartialOrd,
    {
        assume!(self.coords.inf(&other.coords))
    }

    fn sup(&self, other: &Point<T, D>) -> Point<T, D>
    where
        T: PartialOrd,
    {
        assume!(self.coords.sup(&other.coords))
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T: DeviceNum> Point2Methods<T> for Point2<T> {
    fn new(x: T, y: T) -> Point2<T> {
        assume!(Vector2::new(x, y))
    }

    fn to_homogeneous(&self) -> Vector3<T> {
        self.coords.push(T::one())
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T: DeviceNum> Point3Methods<T> for Point3<T> {
    fn new(x: T, y: T, z: T) -> Point3<T> {
        assume!(Vector3::new(x, y, z))
    }

    fn to_homogeneous(&self) -> Vector4<T> {
        self.coords.push(T::one())
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T: DeviceFloat> TransformMethods<T> for Matrix4<T> {
    /// What the last row makes of a vector.
    fn omp_weight(&self, vector: &Vector3<T>) -> T {
        self.fixed_view::<1, 3>(3, 0)
            .transpose()
            .component_mul(vector)
            .sum()
    }

    fn transform_vector(&self, vector: &Vector3<T>) -> Vector3<T> {
        let weight = self.omp_weight(vector);
        let scaled = if weight.is_zero() {
            *vector
        } else {
            vector.unscale(weight)
        };
        self.fixed_view::<3, 3>(0, 0).omp_times(&scaled)
    }

    fn transform_point(&self, point: &Point3<T>) -> Point3<T> {
        let weight = self.omp_weight(&point.coords) + self[(3, 3)];
        let mut moved = self.fixed_view::<3, 3>(0, 0).omp_times(&point.coords);
        moved += self.fixed_view::<3, 1>(0, 3);
        assume!(if weight.is_zero() {
            moved
        } else {
            moved.unscale(weight)
        })
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T: DeviceFloat, const D: usize> UnitMethods<T, D> for Unit<SVector<T, D>> {
    fn new_unchecked(vector: SVector<T, D>) -> Unit<SVector<T, D>> {
        assume!(vector)
    }

    fn new_normalize(vector: SVector<T, D>) -> Unit<SVector<T, D>> {
        assume!(vector.normalize())
    }

    fn into_inner(self) -> SVector<T, D> {
        assume!(self)
    }

    fn as_ref(&self) -> &SVector<T, D> {
        assume!(self)
    }
}
