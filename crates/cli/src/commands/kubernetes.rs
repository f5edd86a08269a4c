//! `kubeconfig` and `image build`.

use std::path::Path;

use inspan_core::quote;
use inspan_engine::kubernetes::{images, save_kubeconfig};
use inspan_engine::{Definition, Result};
use serde_json::json;

use crate::inputs::Inputs;
use crate::output::{Format, tell};
use crate::terminal::Terminal;

pub async fn kubeconfig(name: &str, output: Option<&Path>, format: Format) -> Result<u8> {
    let definition = Definition::find(name)?;
    output.map_or(Ok(()), |output| Inputs::of(&definition, name.as_ref()).spare(output, "-o"))?;
    let path = save_kubeconfig(&definition.cluster.name, &definition.backend().kubeconfig().await?, output)?;
    format.show(&json!({ "file": path.to_string_lossy() }), || format!("{}\n", path.display()));
    if definition.cluster.target.is_machines() {
        tell(format_args!("It works while this runs: inspan tunnel {}", quote(name)));
    }
    Ok(0)
}

pub async fn build(path: &Path, builder: Option<&str>, push: bool, format: Format) -> Result<u8> {
    let built = images::build(&Definition::read(path)?, builder, push, &Terminal::plain()).await?;
    format
        .show(&json!({ "images": built, "pushed": push }), || built.iter().map(|image| format!("{image}\n")).collect());
    Ok(0)
}
