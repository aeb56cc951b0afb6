//! The code of one kernel as text.
//!
//! PTX and SPIR-V need no other program. Machine code is written to a temporary file, for its
//! vendor's disassembler.

pub mod compare;
mod programs;

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;

use fatbundle_format::host::Object;
use fatbundle_format::image::ptx;
use fatbundle_format::kernels::Instructions;
use fatbundle_format::{Error, Image, Kind, Name, Region, Result, kernels};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::context::CleanupGuard;
use fatbundle_unbundler::kernels::spirv_text::SpirvText;
use memchr::memmem;
use tempfile::TempDir;

use self::programs::{K1OM_OBJDUMP, LLVM_OBJDUMP, NVDISASM, OCLOC};

/// The code of one kernel as text.
pub struct Assembly {
    /// The kind of image that it comes from.
    pub kind: Kind,
    /// Its lines, in which every control character but the tab is escaped.
    pub lines: Vec<String>,
}

impl Assembly {
    /// Disassembles the `kernel` in `image`, which holds no other images.
    pub fn of(context: &Context, image: &Image, kernel: &Name) -> Result<Self> {
        let kind = image.kind()?;
        let data = Region::from(image.data.to_vec()?);
        let text = match kind {
            Kind::Spirv => SpirvText::of(&data)?.text(kernel)?.into(),
            Kind::Ptx => ptx_entry(&data, kernel)?,
            Kind::Cubin => ImageFile::write(context, kind, data)?.cubin_kernel(kernel)?,
            Kind::AmdCodeObject => ImageFile::write(context, kind, data)?.amd_kernel(kernel)?,
            Kind::Elf => ImageFile::write(context, kind, data)?.cpu_function(kernel)?,
            Kind::K1om => ImageFile::write(context, kind, data)?.k1om_entry(kernel)?,
            Kind::Zebin | Kind::IntelGpuLegacy => {
                ImageFile::write(context, kind, data)?.intel_kernel(kernel)?
            }
            _ => return Err(not_disassembled(kind)),
        };

        let lines = text.trim_ascii_end().split(|&byte| byte == b'\n');
        Ok(Self {
            kind,
            lines: lines.map(printable).collect(),
        })
    }

    /// Returns what starts a comment in it.
    pub fn comment_mark(&self) -> &'static str {
        if self.kind == Kind::Spirv { ";" } else { "//" }
    }
}

fn printable(line: &[u8]) -> String {
    let cells = line.trim_ascii_end().split(|&byte| byte == b'\t');
    let cells: Vec<String> = cells.map(|cell| Name::from(cell).to_string()).collect();
    cells.join("\t")
}

fn not_disassembled(kind: Kind) -> Error {
    let hint = match kind {
        Kind::LlvmBitcode => "`fatbundle extract` writes it, for llvm-dis",
        _ => "`fatbundle extract` writes it",
    };
    let cause = format!("an image of the kind {} is not disassembled", kind.name());
    Error::unsupported(cause).hint(hint)
}

fn no_such_kernel(kernel: &Name) -> Error {
    Error::unsupported(format!("the image has no code for the kernel {kernel}"))
}

fn ptx_entry(data: &Region, kernel: &Name) -> Result<Vec<u8>> {
    let text = data.read_all()?;
    let entries = ptx::entries(data, &text)?;
    match entries.iter().find(|entry| entry.name == *kernel) {
        Some(entry) => Ok(entry.lines.to_vec()),
        None => Err(no_such_kernel(kernel)),
    }
}

/// An image in a temporary folder.
struct ImageFile<'a> {
    context: &'a Context,
    data: Region,
    path: PathBuf,
    folder: TempDir,
    _guard: CleanupGuard,
}

impl<'a> ImageFile<'a> {
    fn write(context: &'a Context, kind: Kind, data: Region) -> Result<Self> {
        let guard = context.guard();
        let folder = private_folder().map_err(not_written)?;
        let path = folder.path().join(format!("image.{}", kind.extension()));
        fs::write(&path, data.to_vec()?).map_err(not_written)?;
        Ok(Self {
            context,
            data,
            path,
            folder,
            _guard: guard,
        })
    }

    fn cubin_kernel(&self, kernel: &Name) -> Result<Vec<u8>> {
        let number = kernels::symbol_number(&self.data, kernel)?;
        let number = number.ok_or_else(|| no_such_kernel(kernel))?.to_string();
        let arguments = [
            "--print-code".as_ref(),
            "--cuda-function-index".as_ref(),
            number.as_ref(),
            self.path.as_os_str(),
        ];
        NVDISASM.run(self.context, &arguments, |text| Some(text.to_vec()))
    }

    /// By its name, `llvm-objdump` would show a kernel only up to the first label in it.
    fn amd_kernel(&self, kernel: &Name) -> Result<Vec<u8>> {
        let found = kernels::amd_instructions(&self.data, kernel)?;
        let Instructions { section, addresses } = found.ok_or_else(|| no_such_kernel(kernel))?;
        let options = [
            "--disassemble".into(),
            "--disassemble-zeroes".into(),
            format!("--section={}", section.text()),
            format!("--start-address={}", addresses.start),
            format!("--stop-address={}", addresses.end),
        ];
        let mut arguments: Vec<&OsStr> = options.iter().map(OsStr::new).collect();
        arguments.push(self.path.as_os_str());
        LLVM_OBJDUMP.run(self.context, &arguments, |text| {
            amd_code_from(text, addresses.start)
        })
    }

    fn cpu_function(&self, name: &Name) -> Result<Vec<u8>> {
        let symbol = format!("--disassemble-symbols={}", name.text());
        let arguments = [symbol.as_ref(), self.path.as_os_str()];
        LLVM_OBJDUMP.run(self.context, &arguments, code_after_first_label)
    }

    fn k1om_entry(&self, entry: &Name) -> Result<Vec<u8>> {
        let found = kernels::k1om_instructions(&self.data, entry)?;
        let Instructions { section, addresses } = found.ok_or_else(|| no_such_kernel(entry))?;
        let options = [
            "--disassemble".into(),
            format!("--section={}", section.text()),
            format!("--start-address={}", addresses.start),
            format!("--stop-address={}", addresses.end),
        ];
        let mut arguments: Vec<&OsStr> = options.iter().map(OsStr::new).collect();
        arguments.push(self.path.as_os_str());
        K1OM_OBJDUMP.run(self.context, &arguments, code_after_first_label)
    }

    fn intel_kernel(&self, kernel: &Name) -> Result<Vec<u8>> {
        self.require_plain_names()?;
        let dump = self.folder.path().join("dump");
        let arguments = [
            "disasm".as_ref(),
            "-file".as_ref(),
            self.path.as_os_str(),
            "-dump".as_ref(),
            dump.as_os_str(),
        ];

        let legacy_output = dump.join(format!("{}_KernelHeap.asm", kernel.text()));
        let zebin_output = dump.join(format!(".text.{}.asm", kernel.text()));
        OCLOC.run(self.context, &arguments, |_| {
            fs::read(&legacy_output).or(fs::read(&zebin_output)).ok()
        })
    }

    /// `ocloc` names a file after each kernel and section.
    fn require_plain_names(&self) -> Result<()> {
        let mut names = Image::new("", self.data.clone()).kernels()?;
        if let Some(object) = Object::parse(&self.data)? {
            names.extend(object.sections.into_iter().map(|section| section.name));
        }

        for name in names {
            if name.iter().any(|byte| b"/\\:".contains(byte)) {
                let cause = format!("ocloc would take the name {name} in this image for a path");
                return Err(Error::refused(cause));
            }
        }
        Ok(())
    }
}

/// The image may come from a private file, so no other user may look into its folder.
fn private_folder() -> std::io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    builder.prefix("fatbundle-");
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.tempdir()
}

fn not_written(error: std::io::Error) -> Error {
    Error::io("write a temporary file", &error)
}

fn code_after_first_label(text: &[u8]) -> Option<Vec<u8>> {
    const END_OF_LABEL: &[u8] = b">:\n";
    let start = memmem::find(text, END_OF_LABEL)? + END_OF_LABEL.len();
    Some(text[start..].to_vec())
}

/// Returns `text` from the instruction at `address` on, which has that address in its comment.
///
/// Before it stand headings, and complaints about the header of an early kernel.
fn amd_code_from(text: &[u8], address: u64) -> Option<Vec<u8>> {
    let comment = memmem::find(text, format!("// {address:012X}:").as_bytes())?;
    let code = &text[memchr::memrchr(b'\n', &text[..comment])? + 1..];
    // A release that is older than the GPU prints only words of data.
    if code.trim_ascii_start().starts_with(b".long") {
        return None;
    }
    Some(code.to_vec())
}
