//! `wavefold launch-file`.

use std::path::PathBuf;

use bumpalo::Bump;

use super::compile::Input;
use super::{logging, output};
use crate::Result;
use crate::base::error::Within;
use crate::base::symbols;
use crate::driver::compiler::read;
use crate::simulation::emulator::CodeObject;
use crate::tools::template;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Where to write the launches; `-` is standard output
    #[arg(short, value_name = "FILE.json", default_value = "-")]
    output: PathBuf,
    #[command(flatten)]
    input: Input,
}

impl Args {
    pub fn run(&self) -> Result<()> {
        let Input { path, compiler } = &self.input;
        let source = self.input.read()?;
        let text = if CodeObject::recognises(&source) {
            let object = CodeObject::load(&source).within(path.display())?;
            let names = || object.signatures().map(|signature| signature.name.as_str());
            let wanted = compiler.options.entries.iter().map(|entry| symbols::find(entry, names(), "kernel"));
            let wanted = wanted.collect::<Result<Vec<_>>>()?;
            let chosen = object.signatures().enumerate().filter(|(at, _)| wanted.is_empty() || wanted.contains(at));
            match object.state() {
                Some(state) => template::for_stages(state, object.signatures()),
                None => template::for_signatures(chosen.map(|(_, signature)| signature)),
            }
        } else {
            let options = compiler.build_for(&source, path)?.frontend();
            let arena = Bump::new();
            let (module, _) = logging(|log| read(&source, path, &arena, &options, log))?;
            if module.has_shaders() {
                template::for_pipeline(&module, compiler.options.pipeline_state()?.as_ref()).within(path.display())?
            } else {
                template::for_module(&module)
            }
        };
        output::write(&self.output, text.as_bytes())
    }
}
