//! The kinds of packages.

/// A kind of package.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PackageFormat {
    /// A zip file, such as a wheel, a NuGet package or a jar.
    Zip,
    /// A tar file, which may be compressed.
    #[default]
    Tar,
    /// A `.conda` file. The older conda packages are tar files.
    Conda,
    /// A Debian package.
    Debian,
    /// An RPM package.
    Rpm,
    /// One compressed file, such as `libx.so.gz`.
    Lone,
    /// One or more container images, in an OCI layout or as `docker save` writes them.
    ContainerImage,
}

impl PackageFormat {
    /// Returns what a message calls it, such as "a zip file".
    pub fn description(self) -> &'static str {
        match self {
            Self::Zip => "a zip file",
            Self::Tar => "a tar file",
            Self::Conda => "a conda package",
            Self::Debian => "a Debian package",
            Self::Rpm => "an RPM package",
            Self::Lone => "a compressed file",
            Self::ContainerImage => "a container image",
        }
    }
}
