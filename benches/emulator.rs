//! How many wave instructions the emulator runs in a second. It needs clang, as its kernels are in OpenCL C.

use std::time::Instant;

use serde_json::json;
use wavefold::{Compiler, Emit, Log, Options, Rules, RunOptions};

fn main() -> wavefold::Result<()> {
    let compiler = Compiler::new(Options::default(), Rules::built_in())?;
    let path = "emulator.cl".as_ref();
    let object = compiler.compile(include_bytes!("kernels/emulator.cl"), path, Emit::Object)?.bytes;
    for kernel in ["integers", "floats", "halves", "local_memory", "global_memory"] {
        let args = json!([{"type": "u32", "buffer": vec![0; 4096]}, {"type": "u32", "value": [2000]}]);
        let launch = json!({"kernel": kernel, "global_size": [1024], "local_size": [64], "args": args}).to_string();
        let start = Instant::now();
        let run = compiler.run(&object, path, &launch, &RunOptions::default(), &mut Log::default())?.remove(0)?;
        let millions = run.executed.instructions as f64 / 1e6;
        let speed = millions / start.elapsed().as_secs_f64();
        println!("{kernel:14} {millions:5.1} million instructions, {speed:5.1} million a second");
    }
    Ok(())
}
