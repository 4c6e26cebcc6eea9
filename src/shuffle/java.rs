//! The functions of Java's class `Native`. An error or a panic becomes an IOException.
#![allow(unsafe_code)] // Only for `no_mangle`.

use std::{
    collections::{BTreeMap, VecDeque},
    error::Error,
    fs::File,
    io::{self, BufRead, BufReader, Read},
    panic::{AssertUnwindSafe, catch_unwind},
    path::PathBuf,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicI64, Ordering},
    },
};

use jni::{
    JNIEnv, JavaVM,
    objects::{GlobalRef, JByteArray, JClass, JLongArray, JObject, JObjectArray, JString},
};
use sha2::{Digest, Sha256};

use crate::{
    batch::Batch,
    codec::Codec,
    merge::Merge,
    order::Order,
    run::{Place, Run},
    segment::FileWriter,
    sort::sort,
};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// G1 would give a larger array whole regions, and waste the rest of the last one.
const CHUNK: usize = 128 << 10;

struct OpenMerge {
    merge: Merge,
    codec: Codec,
    batch: Batch,
}

/// Java knows a merge by a number and not by an address, so one that is closed twice or too soon does no harm.
static MERGES: Mutex<BTreeMap<i64, Arc<Mutex<OpenMerge>>>> = Mutex::new(BTreeMap::new());

fn guarded<'a, T: Default>(env: &mut JNIEnv<'a>, work: impl FnOnce(&mut JNIEnv<'a>) -> Result<T>) -> T {
    let outcome =
        catch_unwind(AssertUnwindSafe(|| work(env))).unwrap_or_else(|_| Err("the native shuffle has panicked".into()));
    outcome.unwrap_or_else(|error| {
        // An exception of Java's own, such as that for an interrupt, stays as it is.
        if !env.exception_check().unwrap_or(true) {
            _ = env.throw_new("java/io/IOException", error.to_string());
        }
        T::default()
    })
}

fn with_merge<T>(number: i64, work: impl FnOnce(&mut OpenMerge) -> Result<T>) -> Result<T> {
    let merge = MERGES.lock().unwrap_or_else(PoisonError::into_inner).get(&number).cloned();
    let merge = merge.ok_or("the merge has been closed")?;
    let mut merge = merge.lock().map_err(|_| "the merge has failed before")?;
    work(&mut merge)
}

fn member<T: Copy>(all: &[T], ordinal: i32) -> Result<T> {
    Ok(*all.get(usize::try_from(ordinal)?).ok_or("the library does not match its jar")?)
}

fn path(env: &mut JNIEnv, text: &JString) -> Result<PathBuf> {
    Ok(String::from(env.get_string(text)?).into())
}

/// Arrays on the Java heap as one stream. Each is let go once it has been read.
struct Arrays {
    jvm: JavaVM,
    arrays: VecDeque<(GlobalRef, usize)>,
    position: usize,
}

impl Read for Arrays {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some((array, length)) = self.arrays.front() else { return Ok(0) };
        let size = buffer.len().min(length - self.position);
        let into = bytemuck::cast_slice_mut(&mut buffer[..size]);
        let env = self.jvm.get_env().map_err(io::Error::other)?;
        env.get_byte_array_region(<&JByteArray>::from(array.as_obj()), self.position as i32, into)
            .map_err(io::Error::other)?;
        self.position += size;
        if self.position == *length {
            self.arrays.pop_front();
            self.position = 0;
        }
        Ok(size)
    }
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_tezoperator_shuffle_Native_sort<'a>(
    mut env: JNIEnv<'a>,
    _: JClass,
    order: i32,
    block: JByteArray,
    length: i32,
) -> JObjectArray<'a> {
    guarded(&mut env, |env| {
        let mut records = vec![0u8; usize::try_from(length)?];
        env.get_byte_array_region(block, 0, bytemuck::cast_slice_mut(&mut records))?;
        let run = sort(member(&Order::ALL, order)?, &records)?;
        let chunks = env.new_object_array(run.chunks(CHUNK).len() as i32, "[B", JObject::null())?;
        for (place, chunk) in (0..).zip(run.chunks(CHUNK)) {
            let array = env.byte_array_from_slice(chunk)?;
            env.set_object_array_element(&chunks, place, &array)?;
            env.delete_local_ref(array)?;
        }
        Ok(chunks)
    })
}

/// For a master, which names tasks' files by this.
#[unsafe(no_mangle)]
extern "system" fn Java_io_tezoperator_shuffle_Native_sha256<'a>(
    mut env: JNIEnv<'a>,
    _: JClass,
    file: JString,
) -> JByteArray<'a> {
    guarded(&mut env, |env| {
        let (mut file, mut hash) = (BufReader::with_capacity(CHUNK, File::open(path(env, &file)?)?), Sha256::new());
        while !file.fill_buf()?.is_empty() {
            hash.update(file.buffer());
            file.consume(file.buffer().len());
        }
        Ok(env.byte_array_from_slice(&hash.finalize())?)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_tezoperator_shuffle_Native_open(mut env: JNIEnv, _: JClass, order: i32, codec: i32) -> i64 {
    static SERIAL: AtomicI64 = AtomicI64::new(1);
    guarded(&mut env, |_| {
        let (merge, codec) = (Merge::new(member(&Order::ALL, order)?), member(&Codec::ALL, codec)?);
        let (number, open) =
            (SERIAL.fetch_add(1, Ordering::Relaxed), OpenMerge { merge, codec, batch: Batch::default() });
        MERGES.lock().unwrap_or_else(PoisonError::into_inner).insert(number, Arc::new(Mutex::new(open)));
        Ok(number)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_tezoperator_shuffle_Native_addMemory(
    mut env: JNIEnv,
    _: JClass,
    merge: i64,
    chunks: JObjectArray,
) {
    guarded(&mut env, |env| {
        let mut arrays = VecDeque::new();
        for place in 0..env.get_array_length(&chunks)? {
            let array = JByteArray::from(env.get_object_array_element(&chunks, place)?);
            arrays.push_back((env.new_global_ref(&array)?, usize::try_from(env.get_array_length(&array)?)?));
            env.delete_local_ref(array)?;
        }
        let size = arrays.iter().map(|(_, length)| *length as u64).sum();
        let run = Run::in_memory(Box::new(Arrays { jvm: env.get_java_vm()?, arrays, position: 0 }), size);
        with_merge(merge, |open| Ok(open.merge.add(run)?))
    })
}

/// The index has three numbers for each partition, as in `write`.
#[unsafe(no_mangle)]
extern "system" fn Java_io_tezoperator_shuffle_Native_addFile(
    mut env: JNIEnv,
    _: JClass,
    merge: i64,
    file: JString,
    index: JLongArray,
) {
    guarded(&mut env, |env| {
        let mut numbers = vec![0u64; usize::try_from(env.get_array_length(&index)?)?];
        env.get_long_array_region(&index, 0, bytemuck::cast_slice_mut(&mut numbers))?;
        let places = (0..).zip(numbers.as_chunks().0).map(|(partition, &[offset, _, stored])| Place {
            partition,
            offset,
            stored,
        });
        let (file, places) = (path(env, &file)?, places.filter(|place| place.stored > 0).collect());
        with_merge(merge, |open| Ok(open.merge.add(Run::in_file(file, open.codec, places))?))
    })
}

/// Returns the size of the next batch, or 0 at the end. It is copied into the array if that has room, and otherwise kept.
#[unsafe(no_mangle)]
extern "system" fn Java_io_tezoperator_shuffle_Native_next(
    mut env: JNIEnv,
    _: JClass,
    merge: i64,
    into: JByteArray,
) -> i32 {
    guarded(&mut env, |env| {
        with_merge(merge, |OpenMerge { merge, batch, .. }| {
            merge.drain_into(batch)?;
            let size = i32::try_from(batch.bytes.len())?;
            if size <= env.get_array_length(&into)? {
                env.set_byte_array_region(&into, 0, bytemuck::cast_slice(&batch.bytes))?;
                batch.bytes.clear();
            }
            Ok(size)
        })
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_tezoperator_shuffle_Native_progress(_: JNIEnv, _: JClass, merge: i64) -> f32 {
    // A heartbeat may ask after the merge has been closed.
    with_merge(merge, |open| Ok(open.merge.progress())).unwrap_or_default()
}

/// Returns each partition's offset, unpacked size and stored size, and then the number of records.
#[unsafe(no_mangle)]
extern "system" fn Java_io_tezoperator_shuffle_Native_write<'a>(
    mut env: JNIEnv<'a>,
    _: JClass,
    merge: i64,
    file: JString,
    partitions: i32,
    keeps_empty: u8,
    packs: u8,
    progress: JObject,
) -> JLongArray<'a> {
    guarded(&mut env, |env| {
        let file = path(env, &file)?;
        let numbers = with_merge(merge, |open| {
            let codec = if packs != 0 { open.codec } else { Codec::None };
            let mut writer = FileWriter::create(&file, codec, u32::try_from(partitions)?, keeps_empty != 0)?;
            while !open.merge.is_done() {
                env.call_method(&progress, "report", "()V", &[])?;
                writer.resume();
                open.merge.drain_into(&mut writer)?;
            }
            let records = writer.records;
            let index = writer.finish()?.into_iter().flat_map(|extent| [extent.offset, extent.unpacked, extent.stored]);
            Ok(Vec::from_iter(index.chain([records])))
        });
        let numbers = numbers.map_err(|error| format!("cannot write {}: {error}", file.display()))?;
        let array = env.new_long_array(i32::try_from(numbers.len())?)?;
        env.set_long_array_region(&array, 0, bytemuck::cast_slice(&numbers))?;
        Ok(array)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_tezoperator_shuffle_Native_close(_: JNIEnv, _: JClass, merge: i64) {
    MERGES.lock().unwrap_or_else(PoisonError::into_inner).remove(&merge);
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_tezoperator_shuffle_Native_openMerges(_: JNIEnv, _: JClass) -> i32 {
    MERGES.lock().unwrap_or_else(PoisonError::into_inner).len() as i32
}
