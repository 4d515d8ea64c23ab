//! The replay file. Users keep these and attach them to reports, so a change needs a new [`VERSION`].
//!
//! After a first line with the version come records. Each is a line of words, of which the last is
//! a count of bytes, and then those bytes and a newline:
//!
//! | Words | Bytes |
//! |---|---|
//! | `region`, `device` or `error` | Text |
//! | `module LANGUAGE ENTRY FP_MODEL LOCAL_BYTES` | SPIR-V or source |
//! | `buffer SIZE FIDELITY` | What it starts with. The rest is zeros. |
//! | `launch MODULE GROUPS×3 GROUP_SIZE×3` | None |
//! | `pointer BUFFER` or `scalar`, for each argument of that launch | A scalar's value |
//! | `end` | None |
//!
//! Modules and buffers are numbered from 0, in the order of their records.

use std::fmt::Display;
use std::str::FromStr;

use omp_compiler::{Code, FpModel, Geometry, Module};

use crate::base::dump::code_bytes;
use crate::base::error::{Error, Result};

const MAGIC: &str = "omp-offload replay";
const VERSION: u32 = 1;

const FP_MODELS: [(&str, FpModel); 4] = [
    ("precise", FpModel::Precise),
    ("standard", FpModel::Standard),
    ("fast", FpModel::Fast),
    ("relaxed", FpModel::Relaxed),
];
const FIDELITIES: [(&str, Fidelity); 3] = [
    ("exact", Fidelity::Exact),
    ("later", Fidelity::Later),
    ("earlier", Fidelity::Earlier),
];

/// What one run of a region asked of a driver, up to a failure.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Replay {
    pub region: String,
    pub device: String,
    pub error: String,
    pub modules: Vec<Module>,
    pub buffers: Vec<Contents>,
    pub launches: Vec<Launch>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Contents {
    pub size: usize,
    pub fidelity: Fidelity,
    pub start: Vec<u8>,
}

/// When a buffer held these contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fidelity {
    /// At the first launch.
    Exact,
    /// After the failure.
    Later,
    /// When the host last wrote it, before other kernels used it.
    Earlier,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Launch {
    pub module: usize,
    pub geometry: Geometry,
    pub arguments: Vec<Operand>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Operand {
    Buffer(usize),
    Scalar(Vec<u8>),
}

fn name_of<T: PartialEq>(names: &[(&'static str, T)], value: T) -> &'static str {
    let found = names.iter().find(|(_, own)| *own == value);
    found.expect("every value has a name").0
}

fn named<T: Copy>(names: &[(&str, T)], name: &str) -> Option<T> {
    Some(names.iter().find(|(own, _)| *own == name)?.1)
}

fn number<T: FromStr>(word: &str) -> Option<T> {
    word.parse().ok()
}

impl Replay {
    pub fn encode(&self) -> Vec<u8> {
        let mut file = format!("{MAGIC} {VERSION}\n").into_bytes();
        let mut record = |words: &dyn Display, bytes: &[u8]| {
            file.extend(format!("{words} {}\n", bytes.len()).bytes());
            file.extend_from_slice(bytes);
            file.push(b'\n');
        };
        record(&"region", self.region.as_bytes());
        record(&"device", self.device.as_bytes());
        record(&"error", self.error.as_bytes());
        for module in &self.modules {
            let Module {
                entry,
                code,
                fp_model,
                dynamic_local_bytes: local,
            } = module;
            let (language, model) = (
                crate::base::dump::extension(code),
                name_of(&FP_MODELS, *fp_model),
            );
            let words = format_args!("module {language} {entry} {model} {local}");
            record(&words, &code_bytes(code));
        }
        for buffer in &self.buffers {
            let fidelity = name_of(&FIDELITIES, buffer.fidelity);
            record(
                &format_args!("buffer {} {fidelity}", buffer.size),
                &buffer.start,
            );
        }
        for launch in &self.launches {
            let sides = [launch.geometry.groups, launch.geometry.group_size].concat();
            let sides = Vec::from_iter(sides.iter().map(u32::to_string)).join(" ");
            record(&format_args!("launch {} {sides}", launch.module), &[]);
            for argument in &launch.arguments {
                match argument {
                    Operand::Buffer(buffer) => record(&format_args!("pointer {buffer}"), &[]),
                    Operand::Scalar(bytes) => record(&"scalar", bytes),
                }
            }
        }
        record(&"end", &[]);
        file
    }

    /// In the result, every number of a module or a buffer is in range.
    pub fn decode(file: &[u8]) -> Result<Self> {
        let (version, mut rest) = split_line(file)
            .and_then(|(first, rest)| Some((first.strip_prefix(MAGIC)?.trim(), rest)))
            .ok_or_else(|| Error::new("it is not a replay file of omp-offload's"))?;
        if number(version) != Some(VERSION) {
            return Err(Error::new(format!(
                "its format has version {version:?}, and this program reads version {VERSION}: use \
                 the `omp-info` of the omp-offload that wrote it"
            )));
        }
        let mut replay = Self::default();
        while rest != b"end 0\n\n" {
            rest = replay.add_record(rest).ok_or_else(|| {
                let at = file.len() - rest.len();
                Error::new(format!("it is cut short or damaged, from byte {at}"))
            })?;
        }
        Ok(replay)
    }

    /// Gives what follows the record.
    fn add_record<'a>(&mut self, file: &'a [u8]) -> Option<&'a [u8]> {
        let (line, rest) = split_line(file)?;
        let (words, length) = line.rsplit_once(' ')?;
        let (bytes, rest) = rest.split_at_checked(number(length)?)?;
        let text = || String::from_utf8(bytes.to_vec()).ok();
        match *Vec::from_iter(words.split(' ')) {
            ["region"] => self.region = text()?,
            ["device"] => self.device = text()?,
            ["error"] => self.error = text()?,
            ["module", language, entry, fp_model, local] => self.modules.push(Module {
                entry: entry.into(),
                code: match (language, bytes.as_chunks()) {
                    ("spv", (words, [])) => {
                        Code::SpirV(words.iter().copied().map(u32::from_ne_bytes).collect())
                    }
                    ("cl", _) => Code::OpenClC(text()?),
                    ("cu", _) => Code::CudaC(text()?),
                    _ => return None,
                },
                fp_model: named(&FP_MODELS, fp_model)?,
                dynamic_local_bytes: number(local)?,
            }),
            ["buffer", size, fidelity] => self.buffers.push(Contents {
                size: number(size).filter(|size| *size >= bytes.len())?,
                fidelity: named(&FIDELITIES, fidelity)?,
                start: bytes.to_vec(),
            }),
            ["launch", module, x, y, z, width, height, depth] => self.launches.push(Launch {
                module: number(module).filter(|own| *own < self.modules.len())?,
                geometry: Geometry {
                    groups: [number(x)?, number(y)?, number(z)?],
                    group_size: [number(width)?, number(height)?, number(depth)?],
                },
                arguments: Vec::new(),
            }),
            ["pointer", buffer] => {
                let buffer = number(buffer).filter(|own| *own < self.buffers.len())?;
                (self.launches.last_mut()?.arguments).push(Operand::Buffer(buffer));
            }
            ["scalar"] => (self.launches.last_mut()?.arguments).push(Operand::Scalar(bytes.into())),
            _ => return None,
        }
        rest.strip_prefix(b"\n")
    }
}

fn split_line(bytes: &[u8]) -> Option<(&str, &[u8])> {
    let end = bytes.iter().position(|byte| *byte == b'\n')?;
    Some((str::from_utf8(&bytes[..end]).ok()?, &bytes[end + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::error::assert_says;
    use crate::base::fuzz;

    /// Every later release must still read this.
    const FIRST_VERSION: &[u8] = b"omp-offload replay 1\nregion 2\n\xc3\xa9\ndevice 1\nA\n\
        error 7\nend 0\n\n\nmodule spv k precise 0 4\n\x03\x02\x23\x07\nmodule cu k2 fast 64 2\n{}\n\
        buffer 8 later 2\n\n\xff\nlaunch 1 2 1 1 32 4 1 0\n\npointer 0 0\n\nscalar 1\n\x07\nend 0\n\n";

    #[test]
    fn the_first_version_is_read_and_written_as_it_was() {
        let replay = Replay::decode(FIRST_VERSION).unwrap();
        assert_eq!((&*replay.region, &*replay.error), ("é", "end 0\n\n"));
        assert_eq!(replay.modules[0].code, Code::SpirV(vec![0x0723_0203]));
        assert_eq!(replay.modules[1].dynamic_local_bytes, 64);
        assert_eq!(replay.buffers[0].start, b"\n\xff");
        let launch = Launch {
            module: 1,
            geometry: Geometry {
                groups: [2, 1, 1],
                group_size: [32, 4, 1],
            },
            arguments: vec![Operand::Buffer(0), Operand::Scalar(vec![7])],
        };
        assert_eq!(replay.launches, [launch]);
        assert_eq!(replay.encode(), FIRST_VERSION);
    }

    #[test]
    fn other_files_and_versions_and_every_truncation_are_refused() {
        assert_says(Replay::decode(b"\x7fELF\n"), &["not a replay file"]);
        let later = b"omp-offload replay 2\nend 0\n\n";
        assert_says(Replay::decode(later), &["version \"2\"", "version 1"]);
        for end in 21..FIRST_VERSION.len() {
            assert_says(Replay::decode(&FIRST_VERSION[..end]), &["cut short"]);
        }
    }

    #[test]
    fn fuzzed_files_are_refused_or_whole() {
        fuzz::mutations(&[FIRST_VERSION], 5000, |file| {
            let Ok(replay) = Replay::decode(file) else {
                return;
            };
            for launch in &replay.launches {
                assert!(launch.module < replay.modules.len());
                assert!(launch.arguments.iter().all(|argument| match argument {
                    Operand::Buffer(buffer) => *buffer < replay.buffers.len(),
                    Operand::Scalar(_) => true,
                }));
            }
            assert_eq!(Replay::decode(&replay.encode()), Ok(replay));
        });
    }
}
