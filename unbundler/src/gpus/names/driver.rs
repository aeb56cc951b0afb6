//! CUDA drivers, by any of their version numbers.

use fatbundle_format::gpu::nvidia::{self, Release};
use fatbundle_format::{Error, Name, Result};

/// The words that stand around the numbers in what `nvidia-smi` prints.
const LABELS: [&str; 7] = [
    "nvidia-smi",
    "driver",
    "driver_version",
    "version",
    "cuda",
    "kmd",
    "umd",
];

/// What may stand right before a number, as in `r550`, `v12.4` and `cuda12.4`.
const PREFIXES: [&str; 4] = ["cuda-", "cuda", "r", "v"];

/// A CUDA driver that a user has named.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CudaDriver {
    /// The newest release of CUDA that it surely supports.
    pub release: Release,
    /// Whether it came after all releases that are known, and so may support later ones.
    pub may_be_newer: bool,
}

impl CudaDriver {
    /// Reads a release such as `12.4`, `12040` or `cu124`, a driver's own number such as
    /// `550.54.15` or `r550`, or the line of `nvidia-smi` that has both.
    pub fn parse(text: &str) -> Result<Self> {
        let lower = text.to_lowercase();
        let mut drivers = Vec::new();
        for word in
            lower.split(|letter: char| letter.is_whitespace() || "|:\"'\u{feff}".contains(letter))
        {
            if !word.is_empty() && !LABELS.contains(&word) {
                drivers.push(Self::of_word(word).ok_or_else(|| refusal(text))?);
            }
        }

        // A release says more than the number of a driver that no table knows.
        if drivers.iter().any(|driver| !driver.may_be_newer) {
            drivers.retain(|driver| !driver.may_be_newer);
        }
        drivers.dedup();
        match drivers[..] {
            [driver] => Ok(driver),
            _ => Err(refusal(text)),
        }
    }

    fn of_word(word: &str) -> Option<Self> {
        // PyTorch's tags have no dot, as in `cu124`.
        if let Some(tag) = word.strip_prefix("cu")
            && let Ok(number) = tag.parse::<u32>()
        {
            return Self::of_release(number / 10, number % 10);
        }

        let prefixed = PREFIXES.iter().find_map(|it| word.strip_prefix(it));
        let fields = prefixed.unwrap_or(word).split('.');
        let numbers: Vec<u32> = fields.map(str::parse).collect::<Result<_, _>>().ok()?;
        match numbers[..] {
            // `cudaDriverGetVersion` gives 1000 times the major version and 10 times the minor.
            [number] if number >= 1000 && number.is_multiple_of(10) => {
                Self::of_release(number / 1000, number % 1000 / 10)
            }
            [branch @ 100..1000, ..] => Self::of_branch(branch.try_into().ok()?),
            [major] => Self::of_release(major, 0),
            [major, minor] | [major, minor, _] => Self::of_release(major, minor),
            _ => None,
        }
    }

    /// Other numbers than these are those of something else, such as a driver for Windows.
    fn of_release(major: u32, minor: u32) -> Option<Self> {
        if !(7..20).contains(&major) || minor > 9 {
            return None;
        }
        Some(Self {
            release: Release(major.try_into().ok()?, minor.try_into().ok()?),
            may_be_newer: false,
        })
    }

    fn of_branch(branch: u16) -> Option<Self> {
        Some(Self {
            release: Release::of_branch(branch)?,
            may_be_newer: nvidia::is_later_branch(branch),
        })
    }
}

fn refusal(text: &str) -> Error {
    Error::refused(format!("`{}` is no CUDA driver", Name::from(text)))
        .hint("give one version, such as 12.4 or 550.54")
}

/// Returns the newest release that the driver in `text` surely supports.
pub fn parse_driver(text: &str) -> Result<Release> {
    Ok(CudaDriver::parse(text)?.release)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_driver_goes_by_any_of_its_numbers() {
        for text in [
            "12.4",
            "12.4.1",
            "550.54.15",
            "R550",
            "552.22",
            "12040",
            "cu124",
            "CUDA 12.4",
            "driver_version\r\n550.54.15\r\n550.54.15\r\n",
            "| NVIDIA-SMI 550.54.15   Driver Version: 550.54.15   CUDA Version: 12.4  |",
        ] {
            assert_eq!(parse_driver(text).unwrap(), Release(12, 4), "{text}");
        }
        assert_eq!(parse_driver("12").unwrap(), Release(12, 0));
        assert_eq!(parse_driver("9020").unwrap(), Release(9, 2));
    }

    #[test]
    fn a_number_of_another_kind_is_refused() {
        for text in [
            "",
            "new",
            "124",
            "1204",
            "55054",
            "12.40",
            "90",
            "32.0.15.6094",
            "12.4 11.8",
        ] {
            assert!(parse_driver(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_driver_after_the_table_is_at_least_its_last_release() {
        let last = CudaDriver::parse("621.40").unwrap();
        assert_eq!(last.release, Release(13, 5));
        assert!(!last.may_be_newer);

        let later = CudaDriver::parse("700.10").unwrap();
        assert!(later.release >= last.release && later.may_be_newer);

        let header = "NVIDIA-SMI 700.10  KMD Version: 700.10  CUDA UMD Version: 15.1";
        assert_eq!(parse_driver(header).unwrap(), Release(15, 1));
    }
}
