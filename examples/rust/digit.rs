//! Classifies a digit through the C API. Run it in examples/digits.
//!
//!     rustc --edition 2021 digit.rs -L PREFIX/lib

use std::error::Error;
use std::ffi::{c_void, CStr, CString};
use std::os::raw::c_char;
use std::{fs, ptr, slice};

type Handle = *mut c_void;

const FLOAT32: i32 = 1;

#[link(name = "forerun")]
extern "C" {
    fn forerun_error_message(error: Handle) -> *const c_char;
    fn forerun_error_free(error: Handle);
    fn forerun_model_load(path: *const c_char, options: Handle, model: *mut Handle) -> Handle;
    fn forerun_model_free(model: Handle);
    fn forerun_model_run(
        model: Handle,
        names: *const *const c_char,
        inputs: *const Handle,
        input_count: usize,
        outputs: *mut Handle,
        output_count: usize,
        stop: Handle,
    ) -> Handle;
    fn forerun_tensor_create(kind: i32, shape: *const i64, rank: usize, made: *mut Handle) -> Handle;
    fn forerun_tensor_type(tensor: Handle) -> i32;
    fn forerun_tensor_count(tensor: Handle) -> usize;
    fn forerun_tensor_data(tensor: Handle) -> *mut f32;
    fn forerun_tensor_free(tensor: Handle);
}

/// A handle, with the function that frees it.
struct Owned(Handle, unsafe extern "C" fn(Handle));

impl Drop for Owned {
    fn drop(&mut self) {
        unsafe { (self.1)(self.0) }
    }
}

unsafe fn check(error: Handle) -> Result<(), String> {
    if error.is_null() {
        return Ok(());
    }
    let error = Owned(error, forerun_error_free);
    Err(CStr::from_ptr(forerun_error_message(error.0)).to_string_lossy().into_owned())
}

/// A model with one input and one output, of floats.
struct Model(Owned);

impl Model {
    fn load(path: &str) -> Result<Model, Box<dyn Error>> {
        let path = CString::new(path)?;
        let mut model = Owned(ptr::null_mut(), forerun_model_free);
        unsafe { check(forerun_model_load(path.as_ptr(), ptr::null_mut(), &mut model.0))? };
        Ok(Model(model))
    }

    fn run(&self, shape: &[i64], values: &[f32]) -> Result<Vec<f32>, String> {
        let mut input = Owned(ptr::null_mut(), forerun_tensor_free);
        let mut output = Owned(ptr::null_mut(), forerun_tensor_free);
        unsafe {
            check(forerun_tensor_create(FLOAT32, shape.as_ptr(), shape.len(), &mut input.0))?;
            slice::from_raw_parts_mut(forerun_tensor_data(input.0), forerun_tensor_count(input.0))
                .copy_from_slice(values);
            let (names, stop) = (ptr::null(), ptr::null_mut());
            check(forerun_model_run(self.0 .0, names, &input.0, 1, &mut output.0, 1, stop))?;
            assert_eq!(forerun_tensor_type(output.0), FLOAT32);
            let count = forerun_tensor_count(output.0);
            Ok(slice::from_raw_parts(forerun_tensor_data(output.0), count).to_vec())
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    // The pixels are the last bytes of the .npy file.
    let file = fs::read("seven.npy")?;
    let pixels: Vec<f32> = file[file.len() - 64 * 4..]
        .chunks(4)
        .map(|bytes| f32::from_le_bytes(bytes.try_into().unwrap()))
        .collect();

    let scores = Model::load("digits.h5")?.run(&[1, 8, 8, 1], &pixels)?;
    let best = (0..scores.len()).max_by(|&a, &b| scores[a].total_cmp(&scores[b]));
    println!("{}", best.ok_or("there are no scores")?);
    Ok(())
}
