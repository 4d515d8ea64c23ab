//! Holds a module to Level Zero's SPIR-V environment and the card's limits, and reads its kernel's
//! signature. `spirv-val` checks the rest.

use std::collections::{HashMap, HashSet};
use std::ffi::CStr;

use crate::cards::{CARD, MAX_ARGUMENT_BYTES};

const MAGIC: u32 = 0x0723_0203;
const HEADER_WORDS: usize = 5;
const ID_BOUND: usize = 3;

const OP_EXTENSION: u32 = 10;
const OP_MEMORY_MODEL: u32 = 14;
const OP_ENTRY_POINT: u32 = 15;
const OP_EXECUTION_MODE: u32 = 16;
const OP_CAPABILITY: u32 = 17;
const OP_TYPE_INT: u32 = 21;
const OP_TYPE_FLOAT: u32 = 22;
const OP_TYPE_POINTER: u32 = 32;
const OP_CONSTANT: u32 = 43;
const OP_FUNCTION: u32 = 54;
const OP_FUNCTION_PARAMETER: u32 = 55;
const OP_F_MUL: u32 = 133;
const OP_F_DIV: u32 = 136;
const OP_ATOMICS: std::ops::RangeInclusive<u32> = 227..=242;

const LOCAL_SIZE: u32 = 17;
const SUB_GROUP_SIZE: u32 = 35;
const WORKGROUP: u32 = 4;
const CROSS_WORKGROUP: u32 = 5;
/// Physical64 and OpenCL.
const MEMORY_MODEL: [u32; 2] = [2, 2];
const FLOAT64: u32 = 10;
const INT64_ATOMICS: u32 = 12;
/// Addresses, Linkage, Kernel, Vector16, Float16Buffer, Int64, Groups, Int16,
/// GenericPointer, Int8, and the SubgroupDispatch that comes with a list of sub-group sizes.
const CAPABILITIES: [u32; 11] = [4, 5, 6, 7, 8, 11, 18, 22, 38, 39, 58];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Parameter {
    Pointer,
    Bytes(usize),
}

impl Parameter {
    pub fn bytes(self) -> usize {
        match self {
            Self::Pointer => 8,
            Self::Bytes(bytes) => bytes,
        }
    }
}

/// What the driver knows of a module's first kernel.
#[derive(Clone, Default)]
pub struct Signature {
    pub name: String,
    pub parameters: Vec<Parameter>,
    pub group_size: Option<[u32; 3]>,
    pub has_atomics: bool,
    /// The local memory that the card's compiler adds.
    pub lock_bytes: u32,
}

#[derive(Default)]
struct Reader {
    signature: Signature,
    types: HashMap<u32, Parameter>,
    /// The types and values that point to local memory.
    local_types: HashSet<u32>,
    local_pointers: HashSet<u32>,
    entry: Option<u32>,
    function: Option<u32>,
}

/// An error is the build's log.
pub fn read(code: &[u8]) -> Result<Signature, String> {
    let (words, spare) = code.as_chunks();
    let words = Vec::from_iter(words.iter().map(|word| u32::from_ne_bytes(*word)));
    if words.len() < HEADER_WORDS || words[0] != MAGIC || !spare.is_empty() {
        return Err("the module is not SPIR-V".into());
    }
    let version = (words[1] >> 16, words[1] >> 8 & 0xFF);
    if version > CARD.spirv_version {
        return Err(format!("the device does not take SPIR-V {version:?}"));
    }
    let (mut reader, mut rest) = (Reader::default(), &words[HEADER_WORDS..]);
    while let Some(first) = rest.first() {
        let split = rest.split_at_checked((first >> 16).max(1) as usize);
        let (instruction, later) = split.ok_or("an instruction is cut short")?;
        reader.take(first & 0xFFFF, &instruction[1..])?;
        rest = later;
    }
    let signature = reader.signature;
    let sizes = signature.parameters.iter().map(|one| one.bytes());
    if sizes.fold(0, |end: usize, size| end.next_multiple_of(size) + size)
        > MAX_ARGUMENT_BYTES as usize
    {
        return Err("the kernel's arguments are too large".into());
    }
    Ok(signature)
}

/// Rewrites a module that `read` has taken.
///
/// The sub-group size goes. The CPU runtime would have to vectorise for that, which takes it minutes
/// over a tiled kernel. With `reciprocals`, a division of `f32` scalars becomes `x * (1 / y)`, as
/// Intel's GPU compiler has it unless it is given the option.
pub fn for_the_cpu(code: &[u8], reciprocals: bool) -> Vec<u8> {
    let words = code.as_chunks().0.iter();
    let words = Vec::from_iter(words.map(|word| u32::from_ne_bytes(*word)));
    let (header, mut rest) = words.split_at(HEADER_WORDS);
    let (mut new, mut unused_id, mut float_and_one) = (header.to_vec(), header[ID_BOUND], None);
    let mut push = |op: u32, operands: &[u32]| {
        new.push((operands.len() as u32 + 1) << 16 | op);
        new.extend(operands);
    };
    while let Some(first) = rest.first() {
        let (instruction, later) = rest.split_at((first >> 16).max(1) as usize);
        match (first & 0xFFFF, &instruction[1..], float_and_one) {
            (OP_EXECUTION_MODE, [_, SUB_GROUP_SIZE, _], _) => {}
            (OP_TYPE_FLOAT, &[float, 32], _) if reciprocals => {
                push(OP_TYPE_FLOAT, &[float, 32]);
                push(OP_CONSTANT, &[float, unused_id, 1f32.to_bits()]);
                float_and_one = Some((float, unused_id));
                unused_id += 1;
            }
            (OP_F_DIV, &[ty, id, x, y], Some((float, one))) if ty == float => {
                push(OP_F_DIV, &[ty, unused_id, one, y]);
                push(OP_F_MUL, &[ty, id, x, unused_id]);
                unused_id += 1;
            }
            (op, operands, _) => push(op, operands),
        }
        rest = later;
    }
    new[ID_BOUND] = unused_id;
    new.iter().flat_map(|word| word.to_ne_bytes()).collect()
}

impl Reader {
    fn take(&mut self, op: u32, operands: &[u32]) -> Result<(), String> {
        match (op, operands) {
            (OP_CAPABILITY, &[FLOAT64]) if CARD.has_f64 => {}
            (OP_CAPABILITY, &[INT64_ATOMICS]) if CARD.has_64_bit_atomics => {}
            (OP_CAPABILITY, [capability]) if !CAPABILITIES.contains(capability) => {
                return Err(format!("the device lacks capability {capability}"));
            }
            (OP_EXTENSION, name) => return Err(format!("the device lacks {}", string(name))),
            (OP_MEMORY_MODEL, model) if model != MEMORY_MODEL => {
                return Err("the memory model is not Physical64 OpenCL".into());
            }
            (OP_ENTRY_POINT, [_, function, name @ ..]) if self.entry.is_none() => {
                (self.entry, self.signature.name) = (Some(*function), string(name));
            }
            (OP_EXECUTION_MODE, &[_, LOCAL_SIZE, x, y, z]) => {
                if x * y * z > CARD.max_group_size {
                    return Err("the kernel's group is too large".into());
                }
                self.signature.group_size = Some([x, y, z]);
            }
            (OP_EXECUTION_MODE, [_, SUB_GROUP_SIZE, size])
                if !CARD.sub_group_sizes.contains(size) =>
            {
                return Err(format!("the device has no sub-groups of {size}"));
            }
            (OP_TYPE_INT, [_, _, 1]) => return Err("an integer type has a sign".into()),
            (OP_TYPE_INT | OP_TYPE_FLOAT, &[id, bits, ..]) => {
                self.types.insert(id, Parameter::Bytes(bits as usize / 8));
            }
            (OP_TYPE_POINTER, &[id, CROSS_WORKGROUP, _]) => {
                self.types.insert(id, Parameter::Pointer);
            }
            (OP_TYPE_POINTER, &[id, WORKGROUP, _]) => _ = self.local_types.insert(id),
            (OP_FUNCTION, &[_, id, ..]) => self.function = Some(id),
            (OP_FUNCTION_PARAMETER, [ty, _]) if self.function == self.entry => {
                let parameter = self.types.get(ty);
                let parameter = parameter.ok_or("a kernel can't take a parameter of that type")?;
                self.signature.parameters.push(*parameter);
            }
            (_, [ty, _, pointer, ..]) if OP_ATOMICS.contains(&op) => {
                self.signature.has_atomics = true;
                let is_wide = self.types.get(ty) == Some(&Parameter::Bytes(8));
                if is_wide && self.local_pointers.contains(pointer) {
                    self.signature.lock_bytes = CARD.lock_bytes;
                }
            }
            (_, [ty, id, ..]) if self.local_types.contains(ty) => {
                _ = self.local_pointers.insert(*id)
            }
            _ => {}
        }
        Ok(())
    }
}

fn string(words: &[u32]) -> String {
    let bytes = Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
    let text = CStr::from_bytes_until_nul(&bytes).unwrap_or_default();
    text.to_string_lossy().into_owned()
}
