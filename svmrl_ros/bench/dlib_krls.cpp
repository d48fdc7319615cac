// Times dlib's krls for krls_speed.py.
//
// Input: variance, threshold, the number of samples that fill the dictionary, the number of timed
// samples, and then each sample as five inputs and one output.
// Output: the size of the dictionary, and the CPU seconds that the timed updates took.

#include <ctime>
#include <iostream>
#include <vector>

#include <dlib/svm/kernel.h>
#include <dlib/svm/krls.h>

using Input = dlib::matrix<double, 5, 1>;
using Kernel = dlib::radial_basis_kernel<Input>;

int main() {
  double variance, threshold;
  std::size_t filling, timed;
  std::cin >> variance >> threshold >> filling >> timed;
  std::vector<Input> inputs(filling + timed);
  std::vector<double> outputs(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    for (double& value : inputs[i]) std::cin >> value;
    std::cin >> outputs[i];
  }
  if (!std::cin) return 1;

  dlib::krls<Kernel> krls(Kernel(0.5 / variance), threshold);
  for (std::size_t i = 0; i < filling; ++i) krls.train(inputs[i], outputs[i]);
  const std::clock_t start = std::clock();
  for (std::size_t i = filling; i < inputs.size(); ++i) krls.train(inputs[i], outputs[i]);
  const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  std::cout << krls.dictionary_size() << ' ' << seconds << '\n';
}
