//! Looks at every kernel of some programs.

use std::path::PathBuf;

use crate::cli::progress::each_program;
use crate::cli::show;
use crate::tools::bench::{self, Program};
use crate::tools::inspect::Subject;
use crate::tools::inspect::usage::Usage;
use crate::{Compiler, Log, Result};

/// What a tool made of the kernels of each program that compiles.
pub struct Survey<T>(Vec<Result<(Vec<T>, Log)>>);

impl<T: Send> Survey<T> {
    pub fn of(compiler: &Compiler, inputs: &[PathBuf], tool: impl Fn(&Subject, &Program) -> T + Sync) -> Result<Self> {
        let inspect = |program: &Program| {
            let options = &program.options(&compiler.options, &program.launches().unwrap_or_default())?;
            let mut log = Log::default();
            let found =
                compiler.inspect(&program.read()?, &program.path, options, &mut log, |it| Ok(tool(it, program)));
            Ok((found?, log))
        };
        Ok(Self(each_program(&bench::find(inputs, bench::MODULES)?, inspect)))
    }

    /// Shows the warnings and the errors, and says whether all programs compiled.
    pub fn report(&self) -> bool {
        self.0.iter().for_each(|result| match result {
            Ok((_, log)) => show(log),
            Err(error) => tell!("error: {error}\n"),
        });
        self.0.iter().all(Result::is_ok)
    }

    pub fn kernels(self) -> impl Iterator<Item = T> {
        self.0.into_iter().flatten().flat_map(|(found, _)| found)
    }
}

/// Also says whether all programs compiled.
pub fn usage(compiler: &Compiler, inputs: &[PathBuf]) -> Result<(Usage, bool)> {
    let survey = Survey::of(compiler, inputs, |subject, program| Usage::of(subject, &program.name))?;
    let complete = survey.report();
    Ok((survey.kernels().fold(Usage::default(), Usage::with), complete))
}
