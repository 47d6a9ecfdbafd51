//! Tensors read in place from a safetensors file. Nothing is copied, so a model opens at once and
//! only the rows of its vocabulary that are used are ever paged in.

use std::fs::File;
use std::ops::Range;
use std::path::Path;

use faer::MatRef;
use memmap2::Mmap;
use safetensors::tensor::Metadata;
use safetensors::{Dtype, SafeTensors};

pub struct Weights {
    file: Mmap,
    data_start: usize,
    index: Metadata,
}

/// A matrix in the file, a row after another. A vector is one row.
#[derive(Clone)]
pub struct Tensor {
    bytes: Range<usize>,
    pub rows: usize,
    pub columns: usize,
}

impl Weights {
    #[expect(unsafe_code, reason = "mapping a file cannot be safe")]
    pub fn open(path: &Path) -> Result<Self, String> {
        // SAFETY: a model's file is only ever replaced by a rename, never written in place.
        let file = File::open(path).and_then(|file| unsafe { Mmap::map(&file) }).map_err(|error| error.to_string())?;
        let (header_bytes, index) = SafeTensors::read_metadata(&file).map_err(|error| error.to_string())?;
        Ok(Self { data_start: size_of::<u64>() + header_bytes, file, index })
    }

    pub fn tensor(&self, name: &str, columns: usize) -> Result<Tensor, String> {
        let info = self
            .index
            .info(name)
            .or_else(|| self.index.info(&format!("bert.{name}")))
            .ok_or_else(|| format!("it has no `{name}`"))?;
        let bytes = self.data_start + info.data_offsets.0..self.data_start + info.data_offsets.1;
        if info.dtype != Dtype::F32
            || !bytes.start.is_multiple_of(size_of::<f32>())
            || info.shape.last() != Some(&columns)
        {
            return Err(format!("`{name}` is not an aligned float32 tensor with {columns} columns"));
        }
        Ok(Tensor { rows: bytes.len() / size_of::<f32>() / columns.max(1), bytes, columns })
    }

    pub fn values(&self, tensor: &Tensor) -> &[f32] {
        bytemuck::cast_slice(&self.file[tensor.bytes.clone()])
    }

    pub fn row(&self, tensor: &Tensor, row: usize) -> &[f32] {
        &self.values(tensor)[row * tensor.columns..][..tensor.columns]
    }

    pub fn matrix(&self, tensor: &Tensor) -> MatRef<'_, f32> {
        MatRef::from_row_major_slice(self.values(tensor), tensor.rows, tensor.columns)
    }
}
