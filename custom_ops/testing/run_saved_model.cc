// Runs an exported model as TensorFlow Serving does: LoadSavedModel, then Session::Run with the tensor
// names of a signature. It links only TensorFlow, so it knows none of this project's ops.
//
//   run_saved_model MODEL_FOLDER SIGNATURE TENSOR_FOLDER...
//
// Each tensor folder is one request. Inputs are read from it and outputs written to it, as serialised
// TensorProtos named after the signature's keys. A failed request leaves a file named "error".

#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "tensorflow/cc/saved_model/loader.h"
#include "tensorflow/core/framework/tensor.h"
#include "tensorflow/core/framework/tensor.pb.h"
#include "tensorflow/core/platform/env.h"
#include "tensorflow/core/platform/errors.h"

namespace tf = tensorflow;

namespace {

absl::Status Answer(tf::Session& session, const tf::SignatureDef& signature, const std::string& folder) {
  std::vector<std::pair<std::string, tf::Tensor>> feeds;
  for (const auto& [key, input] : signature.inputs()) {
    tf::TensorProto proto;
    TF_RETURN_IF_ERROR(tf::ReadBinaryProto(tf::Env::Default(), folder + "/" + key, &proto));
    tf::Tensor tensor;
    if (!tensor.FromProto(proto)) return absl::InvalidArgumentError("not a tensor: " + key);
    feeds.emplace_back(input.name(), tensor);
  }

  std::vector<std::string> keys, fetches;
  for (const auto& [key, output] : signature.outputs()) {
    keys.push_back(key);
    fetches.push_back(output.name());
  }
  std::vector<tf::Tensor> results;
  TF_RETURN_IF_ERROR(session.Run(feeds, fetches, {}, &results));

  for (size_t i = 0; i < keys.size(); ++i) {
    tf::TensorProto proto;
    results[i].AsProtoField(&proto);
    TF_RETURN_IF_ERROR(tf::WriteBinaryProto(tf::Env::Default(), folder + "/" + keys[i], proto));
  }
  return absl::OkStatus();
}

absl::Status Run(const std::string& model, const std::string& key, const std::vector<std::string>& folders) {
  tf::SavedModelBundle bundle;
  TF_RETURN_IF_ERROR(tf::LoadSavedModel(tf::SessionOptions(), tf::RunOptions(), model, {"serve"}, &bundle));
  const auto signature = bundle.GetSignatures().find(key);
  if (signature == bundle.GetSignatures().end()) return absl::NotFoundError("no signature " + key);
  for (const std::string& folder : folders) {
    const absl::Status status = Answer(*bundle.session, signature->second, folder);
    if (!status.ok()) {
      TF_RETURN_IF_ERROR(tf::WriteStringToFile(tf::Env::Default(), folder + "/error", status.ToString()));
    }
  }
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 4) {
    std::cerr << "usage: run_saved_model MODEL_FOLDER SIGNATURE TENSOR_FOLDER...\n";
    return 2;
  }
  const absl::Status status = Run(argv[1], argv[2], {argv + 3, argv + argc});
  if (!status.ok()) std::cerr << status.ToString() << "\n";
  return status.ok() ? 0 : 1;
}
