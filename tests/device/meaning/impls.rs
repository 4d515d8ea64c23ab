//! Comparisons, clones, defaults and indexing follow the type's own impls.

use std::cmp::Ordering;
use std::ops::{Deref, Index, IndexMut};
use std::sync::atomic::{self, AtomicU32};

use omp_offload::prelude::*;

use crate::data_support::assert_refused_on_device;

/// Writes a type twice: with each impl declared, and with none.
macro_rules! declared_and_not {
    ({ $($item:item)* } $($own:item)*) => {
        mod declared {
            use super::*;
            $($item)*
            $(#[declare_target] $own)*
        }

        mod undeclared {
            use super::*;
            $($item)*
            $($own)*
        }
    };
}

declared_and_not! {{
    #[derive(Clone, Copy, Debug, DeviceCopy)]
    pub struct Angle(pub i32);

    #[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
    pub struct Turns(pub i32);

    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, DeviceCopy)]
    pub struct Cost(pub i32);

    #[derive(Copy, Debug, DeviceCopy)]
    pub struct Generation(pub i32);

    #[derive(Clone, Copy, DeviceCopy)]
    pub struct Polynomial {
        pub terms: [i32; 4],
        pub degree: usize,
    }

    #[declare_target]
    impl Index<usize> for Polynomial {
        type Output = i32;

        fn index(&self, power: usize) -> &i32 {
            &self.terms[power]
        }
    }
}

    impl PartialEq for Angle {
        fn eq(&self, other: &Self) -> bool {
            self.0.rem_euclid(360) == other.0.rem_euclid(360)
        }
    }

    impl PartialEq<Turns> for Angle {
        fn eq(&self, other: &Turns) -> bool {
            self.0 == other.0 * 360
        }
    }

    impl PartialOrd<i32> for Turns {
        fn partial_cmp(&self, other: &i32) -> Option<Ordering> {
            self.0.partial_cmp(other)
        }

        fn lt(&self, _: &i32) -> bool {
            false
        }
    }

    impl PartialEq<i32> for Turns {
        fn eq(&self, other: &i32) -> bool {
            self.0 == *other
        }
    }

    impl Ord for Cost {
        fn cmp(&self, other: &Self) -> Ordering {
            other.0.cmp(&self.0)
        }
    }

    impl Clone for Generation {
        fn clone(&self) -> Self {
            Self(self.0 + 1)
        }
    }

    impl Default for Generation {
        fn default() -> Self {
            Self(7)
        }
    }

    impl IndexMut<usize> for Polynomial {
        fn index_mut(&mut self, power: usize) -> &mut Self::Output {
            self.degree = self.degree.max(power);
            &mut self.terms[power]
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
// The derives of this type are in several lists.
#[derive(Eq, PartialOrd)]
#[cfg_attr(test, derive(DeviceCopy))]
#[derive(Ord)]
struct Pair<T>(T, Mode);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, DeviceCopy)]
enum Mode {
    Slow,
    #[default]
    Fast,
}

#[derive(Clone, Copy, Debug, Default, DeviceCopy)]
struct Family([declared::Generation; 2], Mode);

macro_rules! unit {
    ($(#[$attribute:meta])* $name:ident) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, PartialEq, DeviceCopy)]
        struct $name(i32);
    };
}

unit!(
    #[derive(PartialOrd)]
    Metres
);

agree! {
    fn derives_are_found_round_a_macro(x in [1, 2, 3]) {
        (Metres(x) == Metres(2), Metres(x) < Metres(2))
    }

    fn declared_comparisons_are_called(x in [-350, 0, 10, 11, 360, 370]) {
        use declared::{Angle, Turns};
        let same = (Angle(x) == Angle(10), [Angle(x)].contains(&Angle(10)), Some(Angle(x)) != Some(Angle(10)));
        (same, Angle(x) == Turns(1), &Angle(x) != &Turns(0), Turns(x) == 10, Turns(x) < 11, Turns(x) <= 10)
    }

    fn ord_and_partial_ord_are_told_apart(x in [1, 5, 9]) {
        use declared::Cost;
        let mut costs = [Cost(x), Cost(5), Cost(3)];
        let extremes = (costs.iter().max().copied(), costs.iter().copied().min(), std::cmp::max(Cost(x), Cost(5)));
        costs.sort();
        (Cost(x).cmp(&Cost(5)), Cost(x).partial_cmp(&Cost(5)), (1, Cost(x)).cmp(&(1, Cost(5))), extremes, costs)
    }

    fn derives_are_found_in_any_list_and_on_generic_types(x in [1_u8, 2, 3]) {
        let (own, other) = (Pair(x, Mode::Slow), Pair::<u8> { 0: 2, ..Default::default() });
        (own == other, own < other, own.cmp(&other), other.clone())
    }

    fn declared_clones_and_defaults_are_called(x in [1, 2]) {
        use declared::Generation;
        let mut taken = Generation(x);
        let old = std::mem::take(&mut taken);
        (old.clone(), [old].iter().cloned().next(), Some(&old).cloned(), taken, Family::default())
    }

    fn a_write_goes_through_index_mut(power in 0..4_usize) {
        let mut own = declared::Polynomial { terms: [0; 4], degree: 0 };
        let read = own[3];
        own[power / 2] += 1;
        let first = own.degree;
        *&mut own[power] = 2;
        (read, first, own.degree, own.terms)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, DeviceCopy)]
struct Rank(i32);

impl Rank {
    fn cmp(&self, other: &Self) -> Ordering {
        Ord::cmp(other, self)
    }

    fn size(&self) -> i32 {
        1
    }
}

#[declare_target]
#[allow(dead_code)]
trait Measured {
    fn size(&self) -> i32;
}

#[declare_target]
impl Measured for Rank {
    fn size(&self) -> i32 {
        2
    }
}

#[derive(Clone, Copy, DeviceCopy)]
struct Tagged(i32, Rank);

impl Deref for Tagged {
    type Target = Rank;

    fn deref(&self) -> &Rank {
        &self.1
    }
}

#[declare_target]
fn number_of(rank: &Rank) -> i32 {
    rank.0
}

host_only! {
    fn an_undeclared_eq_is_not_guessed(x in [10, 370]) ["`PartialEq` of `Angle`", "#[declare_target]"] {
        undeclared::Angle(x) == undeclared::Angle(10)
    }

    fn nor_is_one_with_another_type(x in [1, 360]) ["`Angle` with a `Turns`", "#[declare_target]"] {
        undeclared::Angle(x) == undeclared::Turns(1)
    }

    fn nor_is_an_undeclared_ord(x in [1, 9]) ["`Ord` of `Cost`"] {
        undeclared::Cost(x).cmp(&undeclared::Cost(5))
    }

    fn nor_is_an_undeclared_clone(x in [1]) ["`Clone` of `Generation`"] {
        undeclared::Generation(x).clone()
    }

    fn nor_is_a_clone_that_fill_makes(x in [1]) ["`Clone` of `Generation`"] {
        let mut all = [declared::Generation(0); 3];
        all.fill(declared::Generation(x));
        all
    }

    fn nor_is_an_undeclared_index_mut(power in 0..4_usize) ["`Polynomial`", "`IndexMut`"] {
        let mut own = undeclared::Polynomial { terms: [0; 4], degree: 0 };
        own[power] = 1;
        own.degree
    }

    fn an_inherent_method_hides_one_of_std(x in [1, 9]) ["`Rank` has a method `cmp`"] {
        Rank(x).cmp(&Rank(5))
    }

    fn it_does_in_a_path_too(x in [1, 9]) ["Rank::cmp", "#[declare_target]"] {
        Rank::cmp(&Rank(x), &Rank(5))
    }

    fn an_inherent_method_hides_a_declared_trait(x in [1]) ["Rank::size", "#[declare_target]"] {
        Rank(x).size()
    }

    fn a_coercion_calls_deref(x in [1]) ["`Deref` of `Tagged`"] {
        let tagged = Tagged(7, Rank(x));
        number_of(&tagged)
    }
}

static GAIN: AtomicU32 = AtomicU32::new(2);

#[derive(Clone, Copy, DeviceCopy)]
struct Gain(u32);

impl Default for Gain {
    fn default() -> Self {
        Self(GAIN.fetch_add(1, atomic::Ordering::Relaxed))
    }
}

#[test]
#[offload]
fn an_undeclared_default_is_called_each_time() {
    assert_refused_on_device(&["`Default` of `Gain`", "#[declare_target]"], || {
        let mut gains = [0; 3];
        #[target(teams, distribute, parallel_for)]
        for i in 0..3 {
            gains[i] = Gain::default().0;
        }
        assert_eq!(gains, [2, 3, 4]);
    });
}

#[derive(Clone, Copy, DeviceCopy)]
struct Lopsided(i32);

#[declare_target]
impl PartialEq for Lopsided {
    fn eq(&self, other: &Self) -> bool {
        self.0 <= other.0
    }
}

#[test]
#[offload]
fn a_slice_compares_its_operands_in_the_order_that_std_does() {
    #[declare_target]
    let search = |wanted: usize| {
        let (all, wanted) = ([Lopsided(1), Lopsided(2)], [Lopsided(wanted as i32)]);
        [
            all.starts_with(&wanted),
            all.ends_with(&wanted),
            all.contains(&wanted[0]),
        ]
    };
    let mut found = [[false; 3]; 4];
    #[target(teams, distribute, parallel_for)]
    for i in 0..4 {
        found[i] = search(i);
    }
    assert_eq!(found, [0, 1, 2, 3].map(search));
}
