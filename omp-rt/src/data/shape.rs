//! How a type lies on the host and on a device, worked out at compile time.

use std::any::{TypeId, type_name};
use std::ptr::NonNull;
use std::slice;

use omp_compiler::data_type::{DataType, Layout};
use smallvec::SmallVec;

use super::value::update;
use super::{DeviceValue, Link};

/// One type, erased.
pub struct Shape<Members: ?Sized = [Member]> {
    pub(crate) host_size: usize,
    pub(crate) layout: Layout,
    /// Whether the host's bytes are the device's: no padding, and every bit pattern is valid.
    pub(crate) raw: bool,
    /// Whether the device's bytes are all of it. Of any other type they are only the plain fields.
    pub(crate) is_plain: bool,
    pub(super) has_links: bool,
    pub(super) form: Form,
    /// An array's element and length.
    pub(crate) array: Option<(&'static Shape, usize)>,
    pub(crate) id: fn() -> TypeId,
    pub(crate) data_type: fn() -> DataType,
    pub(super) encode: unsafe fn(*const u8, usize, &mut [u8]),
    pub(super) decode: unsafe fn(*mut u8, usize, &[u8]),
    /// A record's fields, or an enum's tag and then the fields of each variant.
    pub(crate) members: Members,
}

type Variant = unsafe fn(NonNull<u8>, &mut dyn FnMut(usize, *const u8)) -> usize;

#[derive(Clone, Copy)]
pub(super) enum Form {
    Inline,
    Enum(Variant),
    Link(Link),
    /// A device can't hold it. This says why, after its name.
    Opaque(fn() -> String),
}

#[derive(Clone, Copy)]
pub struct Member {
    pub(crate) shape: &'static Shape,
    /// Stable Rust doesn't say where an enum's fields are.
    pub(crate) host_offset: Option<usize>,
    pub(crate) offset: usize,
}

impl Member {
    pub const fn field(shape: &'static Shape, host_offset: usize) -> Self {
        Self {
            host_offset: Some(host_offset),
            ..Self::of_enum(shape)
        }
    }

    pub const fn of_enum(shape: &'static Shape) -> Self {
        Self {
            shape,
            host_offset: None,
            offset: 0,
        }
    }
}

/// Lays fields end to end, as C does.
pub(super) struct Sequence(Layout);

impl Sequence {
    pub const EMPTY: Self = Self(Layout { size: 0, align: 1 });

    /// Returns the field's offset.
    pub const fn push(&mut self, field: Layout) -> usize {
        let offset = self.0.size.next_multiple_of(field.align);
        self.0.size = offset + field.size;
        if field.align > self.0.align {
            self.0.align = field.align;
        }
        offset
    }

    pub const fn layout(&self) -> Layout {
        Layout {
            size: self.0.size.next_multiple_of(self.0.align),
            align: self.0.align,
        }
    }
}

impl Shape<[Member; 0]> {
    pub(super) const fn scalar<T: DeviceValue>(raw: bool) -> Self {
        let size = size_of::<T>();
        Self {
            layout: Layout { size, align: size },
            raw,
            ..Self::encoded::<T>([])
        }
    }

    pub(super) const fn array<T: DeviceValue, const N: usize>() -> Self {
        let element = T::OMP_SHAPE;
        Self {
            layout: Layout {
                size: element.layout.size * N,
                align: element.layout.align,
            },
            raw: element.raw,
            is_plain: element.is_plain,
            has_links: element.has_links,
            array: Some((element, N)),
            ..Self::encoded::<[T; N]>([])
        }
    }

    pub const fn of_link<T: DeviceValue>(link: Link) -> Self {
        Self {
            has_links: true,
            form: Form::Link(link),
            ..Self::opaque::<T>(size_of::<T>())
        }
    }

    /// For a type that only device code can make.
    pub const fn opaque<T: DeviceValue + ?Sized>(host_size: usize) -> Self {
        Self {
            host_size,
            data_type: T::data_type,
            ..Self::of_foreign::<T>()
        }
    }

    /// For a type that a device knows nothing of.
    pub const fn of_foreign<T: ?Sized>() -> Self {
        Self::unusable::<T>(|| {
            format!(
                "is a `{}`, which a device can't hold: if that type is your own, put `#[declare_target]` on it",
                type_name::<T>()
            )
        })
    }

    pub const fn unusable<T: ?Sized>(problem: fn() -> String) -> Self {
        Self {
            host_size: 0,
            layout: Sequence::EMPTY.layout(),
            raw: false,
            is_plain: false,
            has_links: false,
            form: Form::Opaque(problem),
            array: None,
            id: typeid::of::<T>,
            data_type: || DataType::Opaque,
            encode: |_, _, _| {},
            decode: |_, _, _| {},
            members: [],
        }
    }
}

impl<const N: usize> Shape<[Member; N]> {
    /// Members in order, whatever the host does.
    pub const fn encoded<T: DeviceValue>(mut members: [Member; N]) -> Self {
        let mut sequence = Sequence::EMPTY;
        let (mut index, mut is_plain, mut has_links) = (0, !std::mem::needs_drop::<T>(), false);
        while index < N {
            let member = members[index].shape;
            members[index].offset = sequence.push(member.layout);
            is_plain &= member.is_plain;
            has_links |= member.has_links;
            index += 1;
        }
        Self {
            host_size: size_of::<T>(),
            layout: sequence.layout(),
            raw: false,
            is_plain,
            has_links,
            form: Form::Inline,
            array: None,
            id: typeid::of::<T>,
            data_type: T::data_type,
            encode: encode_run::<T>,
            decode: decode_run::<T>,
            members,
        }
    }

    /// The members are the tag, and then the fields of each variant.
    pub const fn of_enum<T: DeviceValue>(members: [Member; N]) -> Self {
        Self {
            form: Form::Enum(|value, field| {
                // SAFETY: the caller of `variant` promises a value of this type.
                T::omp_variant(unsafe { value.cast().as_ref() }, field)
            }),
            ..Self::encoded::<T>(members)
        }
    }

    /// The host's own layout if its bytes can be copied as they are, and else fields in order.
    pub const fn of_struct<T: DeviceValue>(members: [Member; N]) -> Self {
        let mut shape = Self::encoded::<T>(members);
        if shape.host_layout_serves(false) {
            shape.raw = true;
            shape.layout.size = shape.host_size;
            let mut index = 0;
            while index < N {
                shape.members[index].offset = members[index].host_offset.unwrap();
                index += 1;
            }
        }
        shape
    }

    /// Always fields in order, because the compiler lays out a region's own tuples that way.
    pub(super) const fn of_tuple<T: DeviceValue>(members: [Member; N]) -> Self {
        let mut shape = Self::encoded::<T>(members);
        shape.raw = shape.host_layout_serves(true);
        shape
    }

    /// Whether raw fields fill the host's value, each aligned as a device needs.
    const fn host_layout_serves(&self, only_in_order: bool) -> bool {
        let mut filled = 0;
        let mut index = 0;
        while index < N {
            let member = self.members[index];
            let Some(host_offset) = member.host_offset else {
                return false;
            };
            if !member.shape.raw
                || !host_offset.is_multiple_of(member.shape.layout.align)
                || (only_in_order && host_offset != member.offset)
            {
                return false;
            }
            filled += member.shape.host_size;
            index += 1;
        }
        self.is_plain && filled == self.host_size && filled.is_multiple_of(self.layout.align)
    }
}

impl Shape {
    pub(crate) fn is_opaque(&self) -> bool {
        matches!(self.form, Form::Opaque(_))
    }

    /// Where a member is on a device.
    #[inline]
    pub const fn offset(&self, member: usize) -> usize {
        self.members[member].offset
    }

    /// The position of an enum's variant, and each of its members with its offset on the host.
    ///
    /// # Safety
    /// `value` points to a value of this type that can be read.
    pub(super) unsafe fn variant(
        &self,
        value: NonNull<u8>,
    ) -> (usize, SmallVec<[(usize, usize); 8]>) {
        let Form::Enum(variant) = self.form else {
            unreachable!("it is an enum")
        };
        let mut fields = SmallVec::new();
        let mut note =
            |member, field: *const u8| fields.push((member, field.addr() - value.addr().get()));
        // SAFETY: the caller's promise.
        (unsafe { variant(value, &mut note) }, fields)
    }

    /// Whether links lead from it to more of its type, as in a tree.
    pub(super) fn leads_to_itself(&self) -> bool {
        let (mut pending, mut seen) = (vec![self], Vec::new());
        while let Some(shape) = pending.pop() {
            if let Form::Link(link) = shape.form {
                let target = (link.target)();
                if (target.id)() == (self.id)() {
                    return true;
                } else if !seen.contains(&(target.id)()) {
                    seen.push((target.id)());
                    pending.push(target);
                }
            }
            let inner = shape.members.iter().map(|member| member.shape);
            let inner = inner.chain(shape.array.map(|(item, _)| item));
            pending.extend(inner.filter(|own| own.has_links));
        }
        false
    }

    /// What is left when every level of array is taken off.
    pub(crate) fn leaf(&self) -> &Self {
        self.array.map_or(self, |(element, _)| element.leaf())
    }

    /// How many leaves one value holds.
    pub(crate) fn leaves(&self) -> usize {
        self.array.map_or(1, |(element, length)| {
            length.saturating_mul(element.leaves())
        })
    }
}

/// # Safety
/// `first` points to `count` values of `T` that can be read.
unsafe fn encode_run<T: DeviceValue>(first: *const u8, count: usize, bytes: &mut [u8]) {
    // SAFETY: the caller's promise.
    encode_all(
        unsafe { slice::from_raw_parts(first.cast::<T>(), count) },
        bytes,
    );
}

/// # Safety
/// `first` points to `count` values of `T` that nothing else is using.
unsafe fn decode_run<T: DeviceValue>(first: *mut u8, count: usize, bytes: &[u8]) {
    // SAFETY: the caller's promise.
    let values = unsafe { slice::from_raw_parts_mut(first.cast::<T>(), count) };
    for (index, value) in values.iter_mut().enumerate() {
        update(value, &bytes[index * T::OMP_SHAPE.layout.size..]);
    }
}

pub(crate) fn encode_all<T: DeviceValue>(values: &[T], bytes: &mut [u8]) {
    for (index, value) in values.iter().enumerate() {
        T::omp_encode(value, &mut bytes[index * T::OMP_SHAPE.layout.size..]);
    }
}

pub(crate) fn decode_at<T: DeviceValue>(bytes: &[u8], index: usize) -> T {
    T::omp_decode(&bytes[index * T::OMP_SHAPE.layout.size..])
}
