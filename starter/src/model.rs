//! The network: Granite 4.0 350M, a plain decoder-only transformer, with 8-bit weights.
//!
//! The download is pinned to one revision, so that revision's `config.json` is written out as constants.

use std::path::Path;

use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::safetensors::MmapedSafetensors;
use candle_core::{DType, Device::Cpu, Result, Tensor};
use candle_nn::ops::{rms_norm, softmax_last_dim, swiglu};
use candle_nn::rotary_emb::rope;

/// The most tokens that a prompt and its answer take together.
pub const CONTEXT: usize = 2048;

const LAYERS: usize = 28;
const HEADS: usize = 16;
const KV_HEADS: usize = 4;
const HEAD_SIZE: usize = 64;
const ROPE_THETA: f32 = 1e7;
const NORM_EPSILON: f32 = 1e-5;
const EMBEDDING_SCALE: f64 = 12.0;
const ATTENTION_SCALE: f64 = 0.015625;
const RESIDUAL_SCALE: f64 = 0.263;
const LOGIT_SCALE: f64 = 0.25;

pub struct Model {
    /// Also the output layer: the two share their weights.
    embedding: Matrix,
    layers: Vec<Layer>,
    norm: Tensor,
    cos: Tensor,
    sin: Tensor,
}

impl Model {
    pub fn load(weights: &Path) -> Result<Self> {
        // SAFETY: a mapped file must not change. The download replaces this one only by renaming.
        #[allow(unsafe_code)]
        let file = unsafe { MmapedSafetensors::new(weights)? };
        let vector = |name: &str| file.load(&format!("model.{name}.weight"), &Cpu)?.to_dtype(DType::F32);
        let matrix = |name: &str| QTensor::quantize(&vector(name)?, GgmlDType::Q8_0).map(Matrix);
        // The largest goes first, so that its 32-bit copy is gone before the rest take their room.
        let embedding = matrix("embed_tokens")?;
        let layer = |n| {
            Ok(Layer {
                attention_norm: vector(&format!("layers.{n}.input_layernorm"))?,
                query: matrix(&format!("layers.{n}.self_attn.q_proj"))?,
                key: matrix(&format!("layers.{n}.self_attn.k_proj"))?,
                value: matrix(&format!("layers.{n}.self_attn.v_proj"))?,
                output: matrix(&format!("layers.{n}.self_attn.o_proj"))?,
                mlp_norm: vector(&format!("layers.{n}.post_attention_layernorm"))?,
                up: matrix(&format!("layers.{n}.shared_mlp.input_linear"))?,
                down: matrix(&format!("layers.{n}.shared_mlp.output_linear"))?,
            })
        };
        let layers = (0..LAYERS).map(layer).collect::<Result<_>>()?;
        let rates = (0..HEAD_SIZE).step_by(2).map(|i| ROPE_THETA.powf(-(i as f32) / HEAD_SIZE as f32));
        let positions = Tensor::arange(0f32, CONTEXT as f32, &Cpu)?.unsqueeze(1)?;
        let angles = positions.broadcast_mul(&Tensor::from_iter(rates, &Cpu)?.unsqueeze(0)?)?;
        Ok(Self { embedding, layers, norm: vector("norm")?, cos: angles.cos()?, sin: angles.sin()? })
    }

    /// Appends `tokens` to what `cache` has read, and returns the state after the last of them.
    pub fn read(&self, cache: &mut Cache, tokens: &[u32]) -> Result<Tensor> {
        let (start, count) = (cache.tokens.len(), tokens.len());
        let end = start + count;
        let hidden = |row, column| if column > row { f32::NEG_INFINITY } else { 0.0 };
        let mask = (start..end).flat_map(|row| (0..end).map(move |column| hidden(row, column)));
        let span = Span {
            start,
            count,
            cos: self.cos.narrow(0, start, count)?,
            sin: self.sin.narrow(0, start, count)?,
            mask: Tensor::from_iter(mask, &Cpu)?.reshape((count, end))?,
        };
        let mut x = (self.embedding.0.embedding(&Tensor::new(tokens, &Cpu)?)? * EMBEDDING_SCALE)?;
        for (layer, past) in self.layers.iter().zip(&cache.layers) {
            x = (layer.attend(&x, past, &span)? * RESIDUAL_SCALE + x)?;
            x = (layer.transform(&x)? * RESIDUAL_SCALE + x)?;
        }
        cache.tokens.extend(tokens);
        x.narrow(0, count - 1, 1)
    }

    /// How likely each token is to follow `state`, as logits.
    pub fn predict(&self, state: &Tensor) -> Result<Vec<f32>> {
        let logits = self.embedding.forward(&rms_norm(state, &self.norm, NORM_EPSILON)?)?;
        (logits * LOGIT_SCALE)?.flatten_all()?.to_vec1()
    }
}

/// The tokens read so far, with each layer's keys and values for them.
pub struct Cache {
    tokens: Vec<u32>,
    layers: Vec<[Tensor; 2]>,
}

impl Cache {
    pub fn new() -> Result<Self> {
        // Zeroed pages take no memory until they are written.
        let room = || Tensor::zeros((KV_HEADS, CONTEXT, HEAD_SIZE), DType::F32, &Cpu);
        let layers = (0..LAYERS).map(|_| Ok([room()?, room()?])).collect::<Result<_>>()?;
        Ok(Self { tokens: Vec::new(), layers })
    }

    /// Keeps the start shared with `prompt` and returns the rest: at least the last token, whose state is needed.
    pub fn rewind<'a>(&mut self, prompt: &'a [u32]) -> &'a [u32] {
        let shared = self.tokens.iter().zip(prompt).take_while(|(old, new)| old == new).count();
        self.tokens.truncate(shared.min(prompt.len().saturating_sub(1)));
        &prompt[self.tokens.len()..]
    }
}

struct Matrix(QTensor);

impl Matrix {
    /// From this many rows on, unpacking the weights for the 32-bit kernel beats candle's 8-bit one.
    const MANY_ROWS: usize = 24;

    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        if x.dim(0)? < Self::MANY_ROWS {
            x.apply_op1_no_bwd(&self.0)
        } else {
            x.matmul(&self.0.dequantize(&Cpu)?.t()?)
        }
    }
}

/// Where the tokens being read stand in the whole text.
struct Span {
    start: usize,
    count: usize,
    cos: Tensor,
    sin: Tensor,
    mask: Tensor,
}

struct Layer {
    attention_norm: Tensor,
    query: Matrix,
    key: Matrix,
    value: Matrix,
    output: Matrix,
    mlp_norm: Tensor,
    up: Matrix,
    down: Matrix,
}

impl Layer {
    fn attend(&self, x: &Tensor, [keys, values]: &[Tensor; 2], span: &Span) -> Result<Tensor> {
        let (count, end) = (span.count, span.start + span.count);
        let x = rms_norm(x, &self.attention_norm, NORM_EPSILON)?;
        let heads =
            |by: &Matrix| by.forward(&x)?.reshape((count, (), HEAD_SIZE))?.transpose(0, 1)?.contiguous();
        let rotate = |heads: Tensor| rope(&heads.unsqueeze(0)?, &span.cos, &span.sin)?.squeeze(0);
        keys.slice_set(&rotate(heads(&self.key)?)?, 1, span.start)?;
        values.slice_set(&heads(&self.value)?, 1, span.start)?;

        // Query heads that share a key head are stacked as rows, which saves copying the cache for each.
        let queries = (rotate(heads(&self.query)?)? * ATTENTION_SCALE)?.reshape((KV_HEADS, (), HEAD_SIZE))?;
        let scores = queries.matmul(&keys.narrow(1, 0, end)?.t()?)?;
        let scores = scores.reshape((HEADS, count, end))?.broadcast_add(&span.mask)?;
        let weights = softmax_last_dim(&scores)?.reshape((KV_HEADS, (), end))?;
        let mixed = weights.matmul(&values.narrow(1, 0, end)?)?.reshape((HEADS, count, HEAD_SIZE))?;
        self.output.forward(&mixed.transpose(0, 1)?.reshape((count, HEADS * HEAD_SIZE))?)
    }

    fn transform(&self, x: &Tensor) -> Result<Tensor> {
        let x = rms_norm(x, &self.mlp_norm, NORM_EPSILON)?;
        self.down.forward(&swiglu(&self.up.forward(&x)?)?)
    }
}
