//! The part of Zarr version 3 that a saved run uses: groups of arrays, in plain chunks that each end in a checksum.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::write_file;

pub enum Data<'a> {
    Numbers(&'a [f64]),
    Integers(Vec<i64>),
    Texts(&'a [String]),
}

pub struct Writer {
    root: PathBuf,
    /// By path, the metadata of every group and array.
    metadata: Map<String, Value>,
}

pub struct Reader {
    root: PathBuf,
    metadata: Map<String, Value>,
}

impl Writer {
    pub fn new(root: &Path) -> io::Result<Self> {
        fs::create_dir(root).map(|()| Self { root: root.to_owned(), metadata: Map::new() })
    }

    pub fn group(&mut self, name: &str) -> io::Result<()> {
        fs::create_dir(self.root.join(name))?;
        self.describe(name, json!({"zarr_format": 3, "node_type": "group", "attributes": {}}))
    }

    /// Takes the nearest name in a group that is free. The file system decides, since some ignore case.
    pub fn claim(&self, group: &str, wish: &str) -> io::Result<String> {
        let plain = wish.chars().take(50).map(|c| if c.is_alphanumeric() || c == '-' { c } else { '_' });
        let mut name: String = plain.collect();
        // Zarr keeps such names for itself.
        if name.starts_with("__") || name.is_empty() {
            name.insert(0, 'x');
        }
        for name in std::iter::once(name.clone()).chain((2..).map(|copy| format!("{name}_{copy}"))) {
            match fs::create_dir(self.root.join(group).join(&name)) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                outcome => return outcome.map(|()| name),
            }
        }
        unreachable!("the copies never run out")
    }

    /// Fills a name that was claimed. The first axis is cut into `chunks` equal parts.
    pub fn array(
        &mut self,
        path: &str,
        dimensions: &[(String, usize)],
        chunks: usize,
        data: &Data,
        attributes: Value,
    ) -> io::Result<()> {
        let (names, shape): (Vec<&str>, Vec<usize>) = dimensions.iter().map(|(name, size)| (&**name, *size)).unzip();
        let len = shape.iter().product::<usize>() / chunks;
        for chunk in (0..chunks).filter(|_| len > 0) {
            let range = chunk * len..(chunk + 1) * len;
            let mut bytes: Vec<u8> = match data {
                Data::Numbers(numbers) => numbers[range].iter().flat_map(|number| number.to_le_bytes()).collect(),
                Data::Integers(numbers) => numbers[range].iter().flat_map(|number| number.to_le_bytes()).collect(),
                Data::Texts(texts) => {
                    let each = texts[range]
                        .iter()
                        .flat_map(|text| (text.len() as u32).to_le_bytes().into_iter().chain(text.bytes()));
                    (len as u32).to_le_bytes().into_iter().chain(each).collect()
                }
            };
            bytes.extend(crc32c::crc32c(&bytes).to_le_bytes());
            write_file(&self.root.join(path).join(key(chunk, shape.len())), &bytes)?;
        }
        let little = json!({"name": "bytes", "configuration": {"endian": "little"}});
        let (data_type, fill_value, codec) = match data {
            Data::Numbers(_) => ("float64", json!("NaN"), little),
            Data::Integers(_) => ("int64", json!(0), little),
            Data::Texts(_) => ("string", json!(""), json!({"name": "vlen-utf8", "configuration": {}})),
        };
        let part = |(axis, &size): (usize, &usize)| if axis == 0 { size / chunks } else { size }.max(1);
        let grid = json!({"name": "regular", "configuration": {"chunk_shape": Vec::from_iter(shape.iter().enumerate().map(part))}});
        let metadata = json!({
            "zarr_format": 3,
            "node_type": "array",
            "shape": shape,
            "dimension_names": names,
            "data_type": data_type,
            "fill_value": fill_value,
            "chunk_grid": grid,
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
            "codecs": [codec, {"name": "crc32c"}],
            "attributes": attributes,
        });
        self.describe(path, metadata)
    }

    /// The root repeats all the metadata, so that a reader need list no folder.
    pub fn finish(self) -> io::Result<()> {
        let all = json!({"kind": "inline", "must_understand": false, "metadata": self.metadata});
        let root = json!({"zarr_format": 3, "node_type": "group", "attributes": {}, "consolidated_metadata": all});
        write_file(&self.root.join("zarr.json"), format!("{root}\n").as_bytes())
    }

    fn describe(&mut self, path: &str, metadata: Value) -> io::Result<()> {
        write_file(&self.root.join(path).join("zarr.json"), format!("{metadata}\n").as_bytes())?;
        self.metadata.insert(path.to_owned(), metadata);
        Ok(())
    }
}

impl Reader {
    pub fn open(root: &Path) -> Result<Self, String> {
        let bytes = fs::read(root.join("zarr.json")).map_err(|error| format!("zarr.json: {error}"))?;
        let mut all: Value = serde_json::from_slice(&bytes).map_err(|error| format!("zarr.json: {error}"))?;
        match all.pointer_mut("/consolidated_metadata/metadata").map(Value::take) {
            Some(Value::Object(metadata)) => Ok(Self { root: root.to_owned(), metadata }),
            _ => Err("zarr.json lists no arrays".to_owned()),
        }
    }

    /// The path and the attributes of each array in a group.
    pub fn arrays(&self, group: &str) -> impl Iterator<Item = (&str, &Value)> {
        let is_inside = move |path: &str| {
            path.split_once('/').is_some_and(|(own, name)| own == group && !name.contains(['/', '\\', '.']))
        };
        self.metadata
            .iter()
            .filter(move |(path, _)| is_inside(path))
            .map(|(path, metadata)| (&**path, &metadata["attributes"]))
    }

    /// Each value as its eight bytes.
    pub fn read(&self, path: &str) -> Result<Vec<[u8; 8]>, String> {
        let metadata = self.metadata.get(path).ok_or_else(|| format!("{path} is not listed"))?;
        let sizes = |pointer: &str| serde_json::from_value::<Vec<usize>>(metadata.pointer(pointer)?.clone()).ok();
        let (shape, chunk) = sizes("/shape")
            .zip(sizes("/chunk_grid/configuration/chunk_shape"))
            .ok_or_else(|| format!("{path} has no shape"))?;
        let count = if shape.contains(&0) {
            0
        } else {
            shape.first().zip(chunk.first()).map_or(1, |(size, part)| size / part.max(&1))
        };
        let mut values = Vec::new();
        for name in (0..count).map(|chunk| format!("{path}/{}", key(chunk, shape.len()))) {
            let bytes = fs::read(self.root.join(&name)).map_err(|error| format!("{name}: {error}"))?;
            let sound = bytes.split_last_chunk::<4>().filter(|(body, sum)| crc32c::crc32c(body).to_le_bytes() == **sum);
            values.extend_from_slice(
                sound.ok_or_else(|| format!("{name} does not match its checksum"))?.0.as_chunks::<8>().0,
            );
        }
        Ok(values)
    }
}

/// The name of a chunk.
fn key(chunk: usize, rank: usize) -> String {
    if rank == 0 { "c".to_owned() } else { format!("c.{chunk}{}", ".0".repeat(rank - 1)) }
}
