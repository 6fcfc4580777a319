//! The e-graph as text, a class to a line.

use std::fmt;

use super::Saturator;

impl fmt::Display for Saturator<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut classes: Vec<_> = self.graph.classes().collect();
        classes.sort_unstable_by_key(|class| class.id);
        for class in classes {
            let known = class.data.known;
            write!(f, "e{}.{}", class.id, known.width)?;
            if class.data.uniform {
                f.write_str(" uniform")?;
            }
            if known.umax - known.umin != known.width.mask() {
                write!(f, " [{:#x}, {:#x}]", known.umin, known.umax)?;
            }
            for (index, node) in class.iter().enumerate() {
                write!(f, " {} {node}", if index == 0 { '=' } else { '|' })?;
                node.operands().iter().try_for_each(|&operand| write!(f, " e{}", self.graph.find(operand)))?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}
