//! `DeviceCopy`: each type's layout, and its way to bytes and back.

use std::cmp::Ordering;
use std::fmt::Debug;
use std::marker::PhantomData;

use omp_offload::__private::DataType;
use omp_offload::__private::data::{DeviceValue, Viewable, decode, encode};
use omp_offload::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
struct Dense {
    x: f32,
    y: f64,
    r#type: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
struct Padded(u8, f64, bool);

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
struct Unit;

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
#[repr(C, packed)]
struct Packed {
    small: u8,
    large: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
#[repr(align(32))]
struct Aligned([f32; 3]);

#[derive(Clone, Copy, Debug, PartialEq)]
struct Metres;

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
struct Vector<T, U = Metres, const N: usize = 2>
where
    T: Debug,
{
    parts: [T; N],
    unit: PhantomData<U>,
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
enum Cell {
    Dead = -4,
    Dying,
    Alive = 1 << 20,
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
#[repr(u8)]
enum Figure<T> {
    Point = 200,
    Circle(T),
    Box { width: T, filled: bool } = 7,
}

fn survives<T: DeviceCopy + Debug + PartialEq>(value: T) {
    let bytes = encode(&value);
    assert_eq!(bytes.len(), T::data_type().layout().size, "{value:?}");
    assert_eq!(decode::<T>(&bytes), value);
    let mut viewed = vec![0xAA; bytes.len()];
    value.omp_view().encode(&mut viewed);
    assert_eq!(viewed, bytes, "{value:?}");
}

fn offsets<T: DeviceValue>() -> Vec<(&'static str, usize)> {
    let fields = match T::data_type() {
        DataType::Record(record) => record.fields.clone(),
        DataType::Enum(choice) => choice
            .variants
            .iter()
            .flat_map(|v| v.fields.clone())
            .collect(),
        other => panic!("{other:?} has no fields"),
    };
    fields
        .iter()
        .map(|field| (field.name, field.offset))
        .collect()
}

fn variants<T: DeviceValue>() -> Vec<(&'static str, i128)> {
    let DataType::Enum(choice) = T::data_type() else {
        panic!("not an enum");
    };
    choice
        .variants
        .iter()
        .map(|v| (v.name, v.discriminant))
        .collect()
}

#[test]
fn built_in_types_survive_encoding() {
    survives((
        i8::MIN,
        u16::MAX,
        -5_i32,
        u64::MAX,
        i128::MIN,
        usize::MAX,
        isize::MIN,
    ));
    survives((f16::MAX, bf16::MIN_POSITIVE, -0.5_f32, f64::INFINITY));
    survives((true, false, '\u{10FFFF}', (), PhantomData::<String>));
    survives((
        1_u8, 2_u8, 3_u8, 4_u8, 5_u8, 6_u8, 7_u8, 8_u8, 9_u8, 10_u8, 11_u8, 12_u64,
    ));
    survives((1.0_f32, 2.0_f32));
    survives([[Some(1.5_f64), None], [None, Some(-2.0)]]);
    survives([Ok(3_u8), Err((1.0_f32, 'x'))]);
    survives([Ordering::Less, Ordering::Equal, Ordering::Greater]);
    survives([0_u64; 0]);
}

#[test]
fn derived_types_survive_encoding() {
    survives(Dense {
        x: 1.0,
        y: 2.0,
        r#type: 3,
    });
    survives([Padded(1, 2.0, true), Padded(3, 4.0, false)]);
    survives(Unit);
    survives(
        [Packed {
            small: 1,
            large: u64::MAX - 1,
        }; 2],
    );
    survives([Aligned([1.0, 2.0, 3.0]); 2]);
    survives(Vector::<f32> {
        parts: [1.0, 2.0],
        unit: PhantomData,
    });
    survives(Vector::<_, Metres, 3> {
        parts: [Cell::Alive, Cell::Dead, Cell::Dying],
        unit: PhantomData,
    });
    survives([
        Figure::Point,
        Figure::Circle(1.5),
        Figure::Box {
            width: 2.5,
            filled: true,
        },
    ]);
}

#[test]
fn a_struct_without_padding_keeps_the_hosts_layout() {
    use std::mem::offset_of;
    let host = [
        ("x", offset_of!(Dense, x)),
        ("y", offset_of!(Dense, y)),
        ("type", offset_of!(Dense, r#type)),
    ];
    assert_eq!(offsets::<Dense>(), host);
    assert_eq!(Dense::data_type().layout().size, size_of::<Dense>());
}

#[test]
fn other_fields_are_aligned_and_payloads_never_overlap() {
    assert_eq!(offsets::<Padded>(), [("0", 0), ("1", 8), ("2", 16)]);
    assert_eq!(offsets::<Packed>(), [("small", 0), ("large", 8)]);
    assert_eq!(offsets::<(u8, u32, u8)>(), [("0", 0), ("1", 4), ("2", 8)]);
    assert_eq!(
        offsets::<Figure<f32>>(),
        [("0", 4), ("width", 8), ("filled", 12)]
    );
    assert_eq!(offsets::<Result<u16, u16>>(), [("0", 2), ("0", 4)]);
    assert_eq!(encode(&Err::<u8, u8>(9)), [1, 0, 9]);
}

#[test]
fn variants_have_rusts_discriminants() {
    assert_eq!(
        variants::<Cell>(),
        [("Dead", -4), ("Dying", -3), ("Alive", 1 << 20)]
    );
    assert_eq!(
        variants::<Figure<u8>>(),
        [("Point", 200), ("Circle", 201), ("Box", 7)]
    );
    assert_eq!(
        variants::<Ordering>(),
        [("Less", -1), ("Equal", 0), ("Greater", 1)]
    );
    assert_eq!(variants::<Option<&f32>>(), [("None", 0), ("Some", 1)]);
    assert_eq!(encode(&[Cell::Alive, Cell::Dead]), [2, 0]);
    assert_eq!(encode(&[Ordering::Greater, Ordering::Less]), [2, 0]);
}

#[test]
fn any_bytes_decode_to_a_valid_value() {
    let noise = [0xFF; 64];
    assert!(decode::<bool>(&noise));
    assert_eq!(decode::<char>(&noise), char::REPLACEMENT_CHARACTER);
    assert_eq!(
        decode::<char>(&0xD800_u32.to_ne_bytes()),
        char::REPLACEMENT_CHARACTER
    );
    assert_eq!(decode::<Cell>(&noise), Cell::Alive);
    assert_eq!(decode::<Ordering>(&noise), Ordering::Greater);
    assert_eq!(decode::<Option<Result<u8, bool>>>(&noise), Some(Err(true)));
    assert_eq!(
        decode::<Figure<u8>>(&noise),
        Figure::Box {
            width: 255,
            filled: true
        }
    );
}

#[test]
fn a_view_reaches_the_data_behind_any_owner() {
    fn through_references(
        shared: &&[f32],
        exclusive: &mut [f32],
        owner: &mut Vec<f32>,
    ) -> [Option<usize>; 3] {
        owner.push(0.0);
        [
            shared.omp_view(),
            exclusive.omp_view_mut(),
            owner.omp_view_mut(),
        ]
        .map(|view| view.slice_length())
    }
    let lengths = through_references(&&[0.0][..], &mut [0.0; 2], &mut vec![0.0; 2]);
    assert_eq!(lengths, [Some(1), Some(2), Some(3)]);

    let (boxed, mut mapped) = (Box::<[u16]>::from([1, 2]), Mapped::from(vec![[0_u8; 3]; 5]));
    assert_eq!(boxed.omp_view().bytes(), 4);
    assert_eq!(mapped.omp_view_mut().element_type(), <[u8; 3]>::data_type());
    assert_eq!([[0_u8; 3]; 5].omp_view().slice_length(), None);

    let mut inferred_later = 0.0;
    assert_eq!(inferred_later.omp_view_mut().bytes(), 4);
    let _: f32 = inferred_later;
}

#[test]
fn mapped_behaves_as_a_vec_of_fixed_length() {
    let mut squares: Mapped<u32> = (0..4).map(|n| n * n).collect();
    for square in &mut squares {
        *square += 1;
    }
    let copy = squares.clone();
    squares[0] = 9;
    assert_eq!(format!("{copy:?}"), "[1, 2, 5, 10]");
    assert_eq!(copy.into_iter().sum::<u32>(), 18);
    assert_eq!(squares, [9, 2, 5, 10]);
    let address = squares.as_ptr();
    let unwrapped = squares.into_vec();
    assert_eq!((unwrapped.as_ptr(), unwrapped.len()), (address, 4));
}

#[test]
fn the_number_bounds_give_arithmetic() {
    fn square<T: DeviceNum>(x: T) -> T {
        x * x + T::zero()
    }
    fn root<T: DeviceFloat>(x: T) -> T {
        square(x).sqrt()
    }
    fn ones<T: DeviceInt>(x: T) -> u32 {
        square(x).count_ones()
    }
    assert_eq!(
        (root(-bf16::ONE), root(-f16::ONE), root(-3.0)),
        (bf16::ONE, f16::ONE, 3.0)
    );
    assert_eq!(ones(5_usize), 3);
}

#[test]
fn a_complex_number_is_a_struct() {
    survives([num_complex::Complex::new(1.0_f32, -2.0); 3]);
    assert_eq!(
        offsets::<num_complex::Complex<f64>>(),
        [("re", 0), ("im", 8)]
    );
}
