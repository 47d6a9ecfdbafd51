//! A GGUF file's settings and matrices, each checked against the shape that the network needs.

use std::fs::File;
use std::io::BufReader;
use std::os::unix::fs::FileExt;
use std::path::Path;

use candle_core::quantized::gguf_file::{Content, TensorInfo, Value};
use candle_core::quantized::{QMatMul, QTensor, ggml_file};
use candle_core::{Device, Module, Tensor};

use super::Fault;

pub struct Gguf {
    pub content: Content,
    file: File,
    length: u64,
}

/// A matrix, in the form that this processor multiplies fastest.
pub enum Linear {
    #[cfg(target_arch = "x86_64")]
    Tiled(super::tiles::Tiles),
    Candle {
        matrix: QMatMul,
        columns: usize,
    },
}

impl Gguf {
    pub fn open(path: &Path) -> Result<Self, Fault> {
        let file = File::open(path)?;
        let content = Content::read(&mut BufReader::new(&file))
            .map_err(|error| format!("it is not a whole GGUF file: {}", first_line(&error)))?;
        Ok(Self { content, length: file.metadata()?.len(), file })
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.content.metadata.get(key)?.to_string().ok().map(String::as_str)
    }

    pub fn count(&self, key: &str) -> Result<usize, Fault> {
        let count = self.content.metadata.get(key).and_then(|value| value.to_u64().ok()).filter(|&count| count > 0);
        Ok(count.ok_or_else(|| format!("it has no `{key}`"))? as usize)
    }

    pub fn real(&self, key: &str) -> Option<f32> {
        self.content.metadata.get(key).and_then(|value| Value::to_f32(value).ok())
    }

    pub fn has(&self, tensor: &str) -> bool {
        self.content.tensor_infos.contains_key(tensor)
    }

    pub fn vector(&self, name: &str, length: usize) -> Result<Vec<f32>, Fault> {
        Ok(self.tensor(name, &[length])?.dequantize(&Device::Cpu)?.to_vec1()?)
    }

    pub fn tensor(&self, name: &str, shape: &[usize]) -> Result<QTensor, Fault> {
        let (info, bytes) = self.read(name, shape)?;
        Ok(ggml_file::qtensor_from_ggml(info.ggml_dtype, &bytes, shape.to_vec(), &Device::Cpu)?)
    }

    pub fn linear(&self, name: &str, rows: usize, columns: usize) -> Result<Linear, Fault> {
        let (info, bytes) = self.read(name, &[rows, columns])?;
        #[cfg(target_arch = "x86_64")]
        if info.ggml_dtype == candle_core::quantized::GgmlDType::Q4K
            && let Some(tiles) = super::tiles::Tiles::new(&bytes, columns)
        {
            return Ok(Linear::Tiled(tiles));
        }
        let tensor = ggml_file::qtensor_from_ggml(info.ggml_dtype, &bytes, vec![rows, columns], &Device::Cpu)?;
        Ok(Linear::Candle { matrix: QMatMul::from_qtensor(tensor)?, columns })
    }

    fn read(&self, name: &str, shape: &[usize]) -> Result<(&TensorInfo, Vec<u8>), Fault> {
        let info = self.content.tensor_infos.get(name).filter(|info| info.shape.dims() == shape);
        let info = info.ok_or_else(|| format!("it has no `{name}` of shape {shape:?}"))?;
        let kind = info.ggml_dtype;
        let size = shape.iter().fold(1_usize, |size, &side| size.saturating_mul(side)) / kind.block_size();
        let (start, size) =
            (self.content.tensor_data_offset.saturating_add(info.offset), size.saturating_mul(kind.type_size()));
        if start.saturating_add(size as u64) > self.length {
            return Err(format!("it ends before `{name}` does").into());
        }
        let mut bytes = vec![0; size];
        self.file.read_exact_at(&mut bytes, start)?;
        Ok((info, bytes))
    }
}

impl Linear {
    /// `input` and the result have a row for each token.
    pub fn apply(&self, input: &[f32]) -> Result<Vec<f32>, Fault> {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Tiled(tiles) => Ok(tiles.apply(input)),
            Self::Candle { matrix, columns } => {
                let input = Tensor::from_slice(input, (input.len() / columns, *columns), &Device::Cpu)?;
                Ok(matrix.forward(&input)?.flatten_all()?.to_vec1()?)
            }
        }
    }
}

/// candle's errors may end in a backtrace.
fn first_line(error: &candle_core::Error) -> String {
    error.to_string().lines().next().unwrap_or_default().to_owned()
}
