// One time step of one unit of an LSTM, a GRU or a plain RNN, with PyTorch's gate order.

DEVICE float sigmoid(float x) { return __fdividef(1.0f, 1.0f + __expf(-x)); }

// In each cell, `forward` gets x = W_ih x + b_ih and a = W_hh h + b_hh, and moves the state (h, c) on.
// It leaves in x, and returns, what `backward` gets as `x` and `saved`. `backward` turns x into its
// gradient and writes that of a; `carry` is what reaches the step before other than through W_hh.
struct Lstm {
    static constexpr u32 GATES = 4;
    static constexpr bool SPLIT_GRADIENT = false;

    // c' = f c + i g;  h' = o tanh(c')
    static DEVICE float forward(float* x, const float* a, float& h, float& c) {
        const float i = sigmoid(x[0] + a[0]), f = sigmoid(x[1] + a[1]);
        const float g = tanhf(x[2] + a[2]), o = sigmoid(x[3] + a[3]);
        const float c_before = c;
        c = fmaf(f, c_before, i * g);
        h = o * tanhf(c);
        x[0] = i, x[1] = f, x[2] = g, x[3] = o;
        return c_before;
    }

    static DEVICE void backward(float* x, float* d_a, float c_before, float, float d_h, float& carry) {
        const float i = x[0], f = x[1], g = x[2], o = x[3];
        const float squashed = tanhf(fmaf(f, c_before, i * g));
        const float d_c = carry + d_h * o * (1.0f - squashed * squashed);
        d_a[0] = x[0] = d_c * g * i * (1.0f - i);
        d_a[1] = x[1] = d_c * c_before * f * (1.0f - f);
        d_a[2] = x[2] = d_c * i * (1.0f - g * g);
        d_a[3] = x[3] = d_h * squashed * o * (1.0f - o);
        carry = d_c * f;
    }
};

struct Gru {
    static constexpr u32 GATES = 3;
    static constexpr bool SPLIT_GRADIENT = true;

    // n = tanh(x_n + r a_n);  h' = (1 - z) n + z h
    static DEVICE float forward(float* x, const float* a, float& h, float&) {
        const float r = sigmoid(x[0] + a[0]), z = sigmoid(x[1] + a[1]), n = tanhf(x[2] + r * a[2]);
        h = n + z * (h - n);
        x[0] = r, x[1] = z, x[2] = n;
        return a[2];
    }

    static DEVICE void backward(float* x, float* d_a, float a_n, float h_before, float d_h, float& carry) {
        const float r = x[0], z = x[1], n = x[2];
        d_h += carry;
        x[2] = d_h * (1.0f - z) * (1.0f - n * n);
        d_a[0] = x[0] = x[2] * a_n * r * (1.0f - r);
        d_a[1] = x[1] = d_h * (h_before - n) * z * (1.0f - z);
        d_a[2] = x[2] * r;
        carry = d_h * z;
    }
};

struct Rnn {
    static constexpr u32 GATES = 1;
    static constexpr bool SPLIT_GRADIENT = false;

    // h' = tanh(x + a)
    static DEVICE float forward(float* x, const float* a, float& h, float&) { return x[0] = h = tanhf(x[0] + a[0]); }

    static DEVICE void backward(float* x, float* d_a, float h, float, float d_h, float&) {
        d_a[0] = x[0] = d_h * (1.0f - h * h);
    }
};
