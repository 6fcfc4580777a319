//! How many wave instructions the emulator runs in a second. It needs clang, as its kernels are in OpenCL C.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use serde_json::{Value, json};

const KERNELS: [&str; 5] = ["integers", "floats", "halves", "local_memory", "global_memory"];

fn wavefold(command: &str, input: &Path, arguments: &[&Path]) -> Vec<u8> {
    let output = Command::new(env!("CARGO_BIN_EXE_wavefold")).arg(command).arg(input).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let object = folder.path().join("kernels.hsaco");
    let launch = folder.path().join("launch.json");
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/kernels/emulator.cl");
    wavefold("compile", &source, &["-o".as_ref(), &object]);
    for kernel in KERNELS {
        let args = json!([{"type": "u32", "buffer": vec![0; 4096]}, {"type": "u32", "value": [2000]}]);
        let text = json!({"kernel": kernel, "global_size": [1024], "local_size": [64], "args": args});
        std::fs::write(&launch, text.to_string()).unwrap();
        let start = Instant::now();
        let answer = wavefold("run", &object, &["--launch".as_ref(), &launch, "--json".as_ref()]);
        let seconds = start.elapsed().as_secs_f64();
        let answer: Value = serde_json::from_slice(&answer).unwrap();
        let millions = answer["executed"]["instructions"].as_f64().unwrap() / 1e6;
        println!("{kernel:14} {millions:5.1} million instructions, {:5.1} million a second", millions / seconds);
    }
}
