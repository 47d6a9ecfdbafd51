//! Rendering and escaping: the runtime's own prompts, the templates in a SKILL.md, and reports.

mod filters;
mod held;
mod markup;
mod prompts;
mod scope;
mod shape;
mod text;

pub use held::Held;
pub use markup::render_markup;
pub use prompts::{Prompt, Prompts, TemplateError};
pub use scope::Scope;
pub use shape::Shape;
pub use text::{Origin, Piece, Text, as_text};
