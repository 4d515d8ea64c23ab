//! The environment variables, read once.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::OnceLock;

use omp_compiler::DeviceClass;

use crate::base::error::{Error, Result};
use crate::base::log;

/// The process's settings, or the error that names the first bad one.
pub fn settings() -> Result<&'static Settings> {
    static SETTINGS: OnceLock<Result<Settings>> = OnceLock::new();
    let load = || {
        // Every use of the runtime starts here.
        crate::base::linkage::stay_loaded();
        let settings = Settings::read(&|name| std::env::var_os(name))?;
        if settings.display_env {
            log::print(&settings.display());
        }
        Ok(settings)
    };
    SETTINGS.get_or_init(load).as_ref().map_err(Error::clone)
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// `OMP_TARGET_OFFLOAD`
    pub offload: Offload,
    /// `OMP_DEFAULT_DEVICE`
    pub default_device: usize,
    /// `OMP_NUM_TEAMS`, never zero.
    pub num_teams: Option<usize>,
    /// `OMP_TEAMS_THREAD_LIMIT`, never zero.
    pub teams_thread_limit: Option<usize>,
    /// The outermost level of `OMP_NUM_THREADS`, never zero.
    pub num_threads: Option<usize>,
    /// `OMP_DISPLAY_ENV`
    pub display_env: bool,
    /// `LIBOMPTARGET_PLUGIN`
    pub plugin: Option<PluginChoice>,
    /// `LIBOMPTARGET_DEVICETYPE`
    pub device_type: DeviceType,
    /// The unit of the profiler's table, if either profile variable asks for the table.
    pub profile_table: Option<TimeUnit>,
    /// `LIBOMPTARGET_PROFILE`, if it names a file.
    pub trace_file: Option<PathBuf>,
    /// `LIBOMPTARGET_DEBUG`
    pub debug: bool,
    /// `LIBOMPTARGET_INFO`
    pub info: u32,
    /// `OMPX_VEC_LIMIT` and `OMPX_RECURSION_LIMIT`
    pub vec_limit: Option<usize>,
    pub recursion_limit: Option<usize>,
    /// `OMPX_CACHE_DIR`
    pub cache_dir: Option<PathBuf>,
    /// `OMPX_DUMP_DIR`
    pub dump_dir: Option<PathBuf>,
    /// `OMPX_TEST_TARGET`, for this project's tests only.
    #[cfg(feature = "testing")]
    pub test_target: Vec<TestTarget>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Offload {
    #[default]
    Default,
    Mandatory,
    Disabled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PluginChoice {
    LevelZero,
    OpenCl,
    Cuda,
    Check,
    Host,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DeviceType {
    #[default]
    Gpu,
    Cpu,
    All,
}

impl DeviceType {
    pub fn admits(self, class: DeviceClass) -> bool {
        match self {
            Self::Gpu => class == DeviceClass::Gpu,
            Self::Cpu => class == DeviceClass::Cpu,
            Self::All => true,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeUnit {
    Milliseconds,
    Microseconds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg(feature = "testing")]
pub enum TestTarget {
    /// Describes a CPU as a GPU, so that GPU schedules run on it.
    Gpu,
    /// Uses OpenCL C even where the driver takes SPIR-V.
    OpenClC,
    /// Puts every plugin behind [`crate::testing::faults`].
    Faults,
}

type Choices<T> = &'static [(&'static str, T)];

const OFFLOAD: Choices<Offload> = &[
    ("DEFAULT", Offload::Default),
    ("MANDATORY", Offload::Mandatory),
    ("DISABLED", Offload::Disabled),
];
const PLUGINS: Choices<PluginChoice> = &[
    ("LEVEL0", PluginChoice::LevelZero),
    ("LEVEL_ZERO", PluginChoice::LevelZero),
    ("OPENCL", PluginChoice::OpenCl),
    ("CUDA", PluginChoice::Cuda),
    ("CHECK", PluginChoice::Check),
    ("X86_64", PluginChoice::Host),
    ("HOST", PluginChoice::Host),
];
const DEVICE_TYPES: Choices<DeviceType> = &[
    ("GPU", DeviceType::Gpu),
    ("CPU", DeviceType::Cpu),
    ("ALL", DeviceType::All),
];
const SWITCH: Choices<bool> = &[
    ("T", true),
    ("1", true),
    ("TRUE", true),
    ("F", false),
    ("0", false),
    ("FALSE", false),
];
const DISPLAY: Choices<bool> = &[("TRUE", true), ("VERBOSE", true), ("FALSE", false)];
const UNITS: Choices<TimeUnit> = &[
    ("msec", TimeUnit::Milliseconds),
    ("usec", TimeUnit::Microseconds),
];
#[cfg(feature = "testing")]
const TEST_TARGETS: Choices<TestTarget> = &[
    ("gpu", TestTarget::Gpu),
    ("c", TestTarget::OpenClC),
    ("faults", TestTarget::Faults),
];

type Lookup<'a> = &'a dyn Fn(&str) -> Option<OsString>;

impl Settings {
    fn read(lookup: Lookup<'_>) -> Result<Self> {
        let env = Environment(lookup);
        let (profile_table, trace_file) = env.profile()?;
        Ok(Self {
            offload: env
                .choice("OMP_TARGET_OFFLOAD", OFFLOAD)?
                .unwrap_or_default(),
            default_device: env
                .parse("OMP_DEFAULT_DEVICE", "a device number, from 0", |text| {
                    text.parse().ok()
                })?
                .unwrap_or(0),
            num_teams: env.parse("OMP_NUM_TEAMS", "a positive integer", positive)?,
            teams_thread_limit: env.parse(
                "OMP_TEAMS_THREAD_LIMIT",
                "a positive integer",
                positive,
            )?,
            num_threads: env.parse(
                "OMP_NUM_THREADS",
                "a positive integer, or a list of them",
                |text| list(text, positive)?.first().copied(),
            )?,
            display_env: env.choice("OMP_DISPLAY_ENV", DISPLAY)?.unwrap_or(false),
            plugin: env.choice("LIBOMPTARGET_PLUGIN", PLUGINS)?,
            device_type: env
                .choice("LIBOMPTARGET_DEVICETYPE", DEVICE_TYPES)?
                .unwrap_or_default(),
            profile_table,
            trace_file,
            debug: env
                .parse("LIBOMPTARGET_DEBUG", "1 or 0", |text| {
                    find(SWITCH, text).or(positive(text).map(|_| true))
                })?
                .unwrap_or(false),
            info: env
                .parse(
                    "LIBOMPTARGET_INFO",
                    "a bit mask, such as 32 or 0x20, or -1 for all",
                    mask,
                )?
                .unwrap_or(0),
            vec_limit: env.parse("OMPX_VEC_LIMIT", "a number of elements", positive)?,
            recursion_limit: env.parse("OMPX_RECURSION_LIMIT", "a number of calls", positive)?,
            cache_dir: env.path("OMPX_CACHE_DIR"),
            dump_dir: env.path("OMPX_DUMP_DIR"),
            #[cfg(feature = "testing")]
            test_target: env
                .parse("OMPX_TEST_TARGET", "a list of gpu, c and faults", |text| {
                    list(text, |item| find(TEST_TARGETS, item))
                })?
                .unwrap_or_default(),
        })
    }

    pub fn checks(&self) -> bool {
        self.plugin == Some(PluginChoice::Check)
    }

    /// OpenMP's report for `OMP_DISPLAY_ENV`.
    fn display(&self) -> String {
        let count = |count: Option<usize>| count.map_or(String::new(), |n| n.to_string());
        let values = [
            ("_OPENMP", "202011".to_owned()),
            ("OMP_DEFAULT_DEVICE", self.default_device.to_string()),
            ("OMP_NUM_TEAMS", count(self.num_teams)),
            ("OMP_NUM_THREADS", count(self.num_threads)),
            (
                "OMP_TARGET_OFFLOAD",
                format!("{:?}", self.offload).to_uppercase(),
            ),
            ("OMP_TEAMS_THREAD_LIMIT", count(self.teams_thread_limit)),
        ];
        let lines = values
            .map(|(name, value)| format!("  {name}='{value}'\n"))
            .concat();
        format!("OPENMP DISPLAY ENVIRONMENT BEGIN\n{lines}OPENMP DISPLAY ENVIRONMENT END\n")
    }
}

struct Environment<'a>(Lookup<'a>);

impl Environment<'_> {
    /// The value without surrounding spaces. An empty one counts as unset.
    fn path(&self, name: &str) -> Option<PathBuf> {
        let value = self.0(name)?;
        let value = value
            .to_str()
            .map_or(value.as_os_str(), |text| text.trim().as_ref());
        (!value.is_empty()).then(|| value.into())
    }

    fn parse<T>(
        &self,
        name: &str,
        expected: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(value) = self.path(name) else {
            return Ok(None);
        };
        let parsed = value.to_str().and_then(parse);
        let refusal = || Error::new(format!("{name}={value:?} is not valid: use {expected}"));
        parsed.map(Some).ok_or_else(refusal)
    }

    fn choice<T: Copy>(&self, name: &str, choices: Choices<T>) -> Result<Option<T>> {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        self.parse(name, &format!("one of {}", names.join(", ")), |text| {
            find(choices, text)
        })
    }

    /// The table's unit and the trace's file.
    fn profile(&self) -> Result<(Option<TimeUnit>, Option<PathBuf>)> {
        let expected = "T or 1, optionally followed by \",usec\", or F or 0";
        let unit = self
            .parse("LIBOMPTARGET_PLUGIN_PROFILE", expected, table)?
            .flatten();
        let profile = self.path("LIBOMPTARGET_PROFILE");
        // "T,nsec" is a misspelt unit, and not a file's name.
        let switch = profile
            .as_ref()
            .and_then(|value| value.to_str()?.split(',').next());
        if switch.is_none_or(|switch| find(SWITCH, switch).is_none()) {
            return Ok((unit, profile));
        }
        let expected = format!("a file's name, or {expected}");
        let other_unit = self.parse("LIBOMPTARGET_PROFILE", &expected, table)?;
        Ok((unit.or(other_unit.flatten()), None))
    }
}

fn find<T: Copy>(choices: Choices<T>, text: &str) -> Option<T> {
    let matches = |(name, _): &&(&str, T)| name.eq_ignore_ascii_case(text.trim());
    choices.iter().find(matches).map(|(_, value)| *value)
}

fn list<T>(text: &str, item: impl Fn(&str) -> Option<T>) -> Option<Vec<T>> {
    text.split(',').map(item).collect()
}

fn positive(text: &str) -> Option<usize> {
    text.trim().parse().ok().filter(|&n| n > 0)
}

fn mask(text: &str) -> Option<u32> {
    match text.to_ascii_lowercase().strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None => text.parse().or(text.parse().map(i32::cast_unsigned)).ok(),
    }
}

/// Parses `T,usec`. The inner `None` is a table that is switched off.
fn table(text: &str) -> Option<Option<TimeUnit>> {
    let (switch, unit) = text.split_once(',').unwrap_or((text, "msec"));
    Some(find(SWITCH, switch)?.then_some(find(UNITS, unit)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(pairs: &[(&str, &str)]) -> Result<Settings> {
        Settings::read(&|name| Some(pairs.iter().find(|pair| pair.0 == name)?.1.into()))
    }

    #[test]
    fn unset_and_blank_variables_give_the_defaults() {
        assert_eq!(read(&[]).unwrap(), Settings::default());
        assert_eq!(
            Settings::read(&|_| Some(" ".into())).unwrap(),
            Settings::default()
        );
    }

    #[test]
    fn case_and_spaces_are_ignored() {
        let settings = read(&[
            ("OMP_TARGET_OFFLOAD", " mandatory "),
            ("LIBOMPTARGET_PLUGIN", "x86_64"),
            ("LIBOMPTARGET_DEVICETYPE", "All\t"),
            ("LIBOMPTARGET_PLUGIN_PROFILE", "t , USEC"),
            ("OMP_NUM_THREADS", "4, 2"),
            ("OMP_DEFAULT_DEVICE", " 2"),
            ("OMPX_DUMP_DIR", " My Kernels "),
            ("OMPX_TEST_TARGET", "GPU, c"),
        ]);
        let expected = Settings {
            offload: Offload::Mandatory,
            plugin: Some(PluginChoice::Host),
            device_type: DeviceType::All,
            profile_table: Some(TimeUnit::Microseconds),
            num_threads: Some(4),
            default_device: 2,
            dump_dir: Some("My Kernels".into()),
            #[cfg(feature = "testing")]
            test_target: vec![TestTarget::Gpu, TestTarget::OpenClC],
            ..Settings::default()
        };
        assert_eq!(settings.unwrap(), expected);
    }

    #[test]
    fn a_bad_value_names_the_variable_and_its_choices() {
        for (name, value, choices) in [
            (
                "OMP_TARGET_OFFLOAD",
                "MANDATROY",
                "DEFAULT, MANDATORY, DISABLED",
            ),
            ("LIBOMPTARGET_PLUGIN", "vulkan", "OPENCL, CUDA"),
            ("LIBOMPTARGET_DEVICETYPE", "fpga", "GPU, CPU, ALL"),
            ("LIBOMPTARGET_PLUGIN_PROFILE", "T,nsec", "usec"),
            ("LIBOMPTARGET_PROFILE", "1,nsec", "usec"),
            ("LIBOMPTARGET_DEBUG", "loud", "1 or 0"),
            ("LIBOMPTARGET_INFO", "all", "-1"),
            ("OMP_DEFAULT_DEVICE", "-1", "device number"),
            ("OMP_NUM_TEAMS", "0", "positive"),
            ("OMP_NUM_THREADS", "4,x", "positive"),
        ] {
            let message = read(&[(name, value)]).unwrap_err().to_string();
            for part in [name, value, choices] {
                assert!(message.contains(part), "{message}");
            }
        }
    }

    #[test]
    #[cfg(unix)]
    fn a_fuzzed_value_is_taken_or_refused_by_name() {
        use std::os::unix::ffi::OsStringExt;

        let names = std::cell::RefCell::new(Vec::new());
        let note = |name: &str| {
            names.borrow_mut().push(name.to_owned());
            None
        };
        Settings::read(&note).unwrap();
        let samples = [
            "T,usec",
            "0x20",
            "-1",
            "4, 2",
            "mandatory",
            "gpu,c",
            "CHECK",
            "1",
        ];
        crate::base::fuzz::mutations(&samples.map(str::as_bytes), 500, |value| {
            for name in &*names.borrow() {
                let only = |asked: &str| (asked == name).then(|| OsString::from_vec(value.into()));
                match Settings::read(&only) {
                    Ok(read) => {
                        let counts = [read.num_teams, read.teams_thread_limit, read.num_threads];
                        assert!(!counts.contains(&Some(0)) && read.display().ends_with("END\n"));
                    }
                    Err(error) => {
                        let message = error.to_string();
                        assert!(message.starts_with(&format!("{name}=")), "{message}");
                        assert!(message.contains(": use ") && !message.contains('\n'));
                    }
                }
            }
        });
    }

    #[test]
    fn the_info_mask_is_decimal_hexadecimal_or_negative() {
        for (text, mask) in [
            ("32", 32),
            ("0X21", 33),
            ("-1", u32::MAX),
            ("4294967295", u32::MAX),
        ] {
            assert_eq!(read(&[("LIBOMPTARGET_INFO", text)]).unwrap().info, mask);
        }
    }

    #[test]
    fn the_profile_variable_is_a_switch_or_a_file() {
        let profile = |value| {
            let settings = read(&[("LIBOMPTARGET_PROFILE", value)]).unwrap();
            (settings.profile_table, settings.trace_file)
        };
        assert_eq!(profile("T"), (Some(TimeUnit::Milliseconds), None));
        assert_eq!(profile("0"), (None, None));
        assert_eq!(profile("Run.json"), (None, Some("Run.json".into())));
    }

    #[test]
    fn the_display_shows_the_values_in_force() {
        let display = read(&[("OMP_NUM_TEAMS", "7")]).unwrap().display();
        assert!(display.contains("  OMP_NUM_TEAMS='7'\n"), "{display}");
        assert!(
            display.contains("  OMP_TARGET_OFFLOAD='DEFAULT'\n"),
            "{display}"
        );
    }
}
