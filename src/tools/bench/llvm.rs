//! Builds LLVM's code object for OpenCL C, to measure beside ours.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::base::error::{Within, refuse};
use crate::base::files;
use crate::base::time::timed;
use crate::frontend::clang::{LENIENT, listing_headers};
use crate::ir::Denormals;
use crate::{Options, Result};

const MOST_OBJECT_BYTES: u64 = 256 << 20;

pub struct Llvm {
    pub clang: PathBuf,
    /// The bitcode of ROCm's device library, where clang does not find it by itself.
    pub device_libraries: Option<PathBuf>,
}

impl Llvm {
    /// The first line that clang says of itself.
    pub fn version(&self) -> Result<String> {
        Ok(self.run(Command::new(&self.clang).arg("--version"))?.lines().next().unwrap_or_default().to_string())
    }

    /// Gives the code object, and the seconds that the back end took over the optimised IR.
    pub fn build(&self, path: &Path, options: &Options) -> Result<(Vec<u8>, f64)> {
        let folder = tempfile::tempdir().within("a temporary folder")?;
        let [bitcode, object, linked] = ["a.bc", "a.o", "a.hsaco"].map(|name| folder.path().join(name));
        let clang = |output: &Path| {
            let mut command = Command::new(&self.clang);
            command.args(["-target", "amdgcn-amd-amdhsa", "-O3", "-w", "-fno-crash-diagnostics", "-o"]).arg(output);
            command.arg(format!("-mcpu={}", options.target));
            command.args((options.wave == Some(64)).then_some("-mwavefrontsize64"));
            command
        };
        let mut front = clang(&bitcode);
        front.args(["-x", "cl", "-emit-llvm", "-c"]).args(LENIENT);
        // Only the kernels are wanted, and wavefold assumes whole work-groups too.
        front.args(["-mllvm", "-amdgpu-internalize-symbols", "-cl-uniform-work-group-size"]);
        front.arg(format!("-cl-std={}", options.standard));
        front.args(options.fast_math.then_some("-cl-fast-relaxed-math"));
        front.args(options.exact_division.then_some("-cl-fp32-correctly-rounded-divide-sqrt"));
        front.args((options.denormals == Some(Denormals::Flush)).then_some("-cl-denorms-are-zero"));
        front.args(options.defines.iter().flat_map(|define| ["-D", define]));
        front.args(options.includes.iter().flat_map(|folder| ["-I".as_ref(), folder.as_os_str()]));
        front.args(options.build_options.concat());
        front.args(self.device_libraries.iter().map(|folder| format!("--rocm-device-lib-path={}", folder.display())));
        // A relative path could be read as an option.
        front.arg(Path::new(".").join(path));
        let mut headers = Vec::new();
        let compiled = listing_headers(&mut front, &mut headers, |command| self.run(command))?;
        headers.iter().for_each(|header| files::note_input(header));
        compiled?;
        let mut back = clang(&object);
        let mut seconds = 0.0;
        back.args(["-c", "-nogpulib", "-Xclang", "-disable-llvm-passes"]).arg(&bitcode);
        timed(&mut seconds, || self.run(&mut back))?;
        self.run(clang(&linked).arg("-nogpulib").arg(&object))?;
        Ok((files::read(&linked, MOST_OBJECT_BYTES)?, seconds))
    }

    fn run(&self, command: &mut Command) -> Result<String> {
        let name = self.clang.display();
        let output = command.stdin(Stdio::null()).output().within(&name)?;
        let messages = String::from_utf8_lossy(&output.stderr);
        if messages.contains("cannot find ROCm device library") {
            refuse!("{name} needs ROCm's device library: name the folder of its bitcode with --device-libs");
        }
        if !output.status.success() {
            refuse!("{name} failed:\n{}", messages.lines().take(12).collect::<Vec<_>>().join("\n"));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}
