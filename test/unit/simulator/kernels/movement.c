/* Probes of the instructions that move data and order threads. movement_test.c says what each yields. */
#include "probe_kernel.h"

DEVICE void identity(const probe_parameters *p) {
  grid_dependency_wait();
  launch_dependents();
  const int first = 4 * grid_thread();
  output_word(p, first, block_count());
  output_word(p, first + 1, warp_shuffle(grid_thread(), thread_index() * 7 + 3));
  output_word(p, first + 2, warp_shuffle(grid_thread(), 31));
  output_word(p, first + 3, elect_one());
}
PROBE(identity)

/* A thread takes 16 bytes, and passes them to `partner` in pieces of `bytes`. */
DEVICE void give(const probe_parameters *p, u32 area, int bytes) {
  u32 piece[4];
  const u32 mine = area + 16 * thread_index();
  prefetch_global(p->in + mine);
  UNROLL for (int at = 0; at < 16; at += bytes) {
    load_global(piece, p->in + mine + at, bytes);
    store_shared(shared_base() + mine + at, piece, bytes);
  }
}

DEVICE void take(const probe_parameters *p, u32 area, int bytes, int partner) {
  u32 piece[4];
  UNROLL for (int at = 0; at < 16; at += bytes) {
    load_shared(piece, shared_base() + area + 16 * partner + at, bytes);
    store_global(p->out + area + 16 * thread_index() + at, piece, bytes);
  }
}

DEVICE void exchange(const probe_parameters *p) {
  UNROLL for (int i = 0; i < 5; i++) {
    const int reach = i % 3 == 0 ? 32 : i % 3 == 1 ? 64 : THREADS;
    give(p, i * 16 * THREADS, 1 << i);
    if (reach == 32) warp_sync();
    if (reach == 64) bar_sync(1 + thread_index() / 64, 64);
    if (reach == THREADS) block_sync();
    take(p, i * 16 * THREADS, 16 >> i, thread_index() ^ (reach - 1));
  }
}
PROBE(exchange)

DEVICE void async_copies(const probe_parameters *p) {
  const u32 mine = 32 * thread_index();
  UNROLL for (int bytes = 4; bytes <= 16; bytes *= 2) {
    const int valid = thread_index() % (bytes + 1);
    if (valid % bytes) cp_async(shared_base() + mine + bytes, p->in + mine + bytes, bytes, valid);
    cp_async_if(valid % bytes == 0, shared_base() + mine + bytes, p->in + mine + bytes, bytes, valid > 0);
    cp_async_commit_group();
  }
  cp_async_wait_group(2);
  set_shared_word(mine, shared_word(mine + 4));
  cp_async_wait_group(0);
  block_sync();
  dump_shared(p, 32 * THREADS);
}
PROBE(async_copies)

/* Nobody waits for its own copy: the barrier's phase says that all have landed. */
DEVICE void tracked_copies(const probe_parameters *p) {
  const u32 barrier = shared_base() + 16 * THREADS;
  if (thread_index() == 0) {
    mbarrier_init(barrier, THREADS);
    fence_mbarrier_init();
  }
  block_sync();
  cp_async(shared_base() + 16 * thread_index(), p->in + 16 * thread_index(), 16, 16);
  cp_async_mbarrier_arrive(barrier);
  mbarrier_wait(barrier, 0);
  fence_proxy_async_acquire();
  dump_shared(p, 16 * THREADS);
}
PROBE(tracked_copies)

DEVICE u32 scattered_row(void) { return shared_base() + thread_index() * 5 % 32 * 16; }

DEVICE void matrix_loads(const probe_parameters *p) {
  fill_shared(p, 512);
  warp_sync();
  u32 r[14];
  UNROLL for (int count = 1; count <= 4; count *= 2) {
    ldmatrix(r + count - 1, scattered_row(), count);
    ldmatrix_trans(r + 7 + count - 1, scattered_row(), count);
  }
  UNROLL for (int i = 0; i < 14; i++) output_word(p, 32 * i + thread_index(), r[i]);
}
PROBE(matrix_loads)

DEVICE void matrix_store(const probe_parameters *p) {
  u32 r[4];
  UNROLL for (int i = 0; i < 4; i++) r[i] = input_word(p, 32 * i + thread_index());
  stmatrix(scattered_row(), r);
  warp_sync();
  dump_shared(p, 512);
}
PROBE(matrix_store)

/* Each block reads the words of the next in its cluster, once that block has said that they are there. */
DEVICE void peers(const probe_parameters *p) {
  const int blocks = p->arguments[0], rank = block_index() % blocks;
  const u32 barrier = shared_base() + 4 * THREADS;
  if (thread_index() == 0) {
    mbarrier_init(barrier, 2 * THREADS);
    fence_mbarrier_init();
  }
  set_shared_word(4 * thread_index(), input_word(p, grid_thread()));
  cluster_sync();
  u32 word;
  load_shared_cluster(&word, shared_base() + 4 * thread_index(), (rank + 1) % blocks, 4);
  for (int phase = 0; phase < 3; phase++) {
    mbarrier_wait(barrier, (phase & 1) ^ 1);
    mbarrier_arrive(barrier);
    mbarrier_arrive_cluster(barrier, (rank + 1) % blocks);
    mbarrier_wait(barrier, phase & 1);
    cluster_sync();
  }
  output_word(p, grid_thread(), word);
}
PROBE(peers)

/* The last warpgroup gives up its registers and exits; barriers then do without it. */
DEVICE void early_exit(const probe_parameters *p) {
  if (warp_shuffle(thread_index() / 128, 0) == 2) {
    setmaxnreg_dec(40);
    return;
  }
  setmaxnreg_inc(232);
  set_shared_word(4 * thread_index(), input_word(p, thread_index()));
  cluster_sync();
  output_word(p, thread_index(), shared_word(4 * (255 - thread_index())));
}
#if THREADS == 384
PROBE(early_exit)
#endif

/* The arguments are the box's coordinates and size. Rank 0 loads for its whole cluster, which is the grid. */
DEVICE void tensor_load(const probe_parameters *p) {
  const int *box = p->arguments, bytes = box[3];
  const u32 barrier = shared_base() + bytes;
  if (thread_index() == 0) {
    prefetch_tensormap(&p->map);
    tma_prefetch(&p->map, box[0], box[1], box[2]);
    mbarrier_init(barrier, 1);
    fence_mbarrier_init();
    mbarrier_arrive_expect_tx(barrier, bytes);
  }
  cluster_sync();
  if (grid_thread() == 0) {
    if (block_count() == 1)
      tma_load(shared_base(), &p->map, box[0], box[1], box[2], barrier, true);
    else
      tma_load_multicast(shared_base(), &p->map, box[0], box[1], box[2], barrier, (1 << block_count()) - 1);
  }
  mbarrier_wait(barrier, 0);
  dump_shared(p, bytes);
  cluster_sync();
}
PROBE(tensor_load)

/* The arguments are the first pixel, the channel, the offsets and the bytes. The first and third have a
 * decimal digit for each axis, with the width last, and the pixel's are 5 too large. Its image comes before
 * them. */
DEVICE void im2col_load(const probe_parameters *p) {
  const int *given = p->arguments, bytes = given[3];
  const u32 barrier = shared_base() + bytes;
  const im2col_box box = {given[1],
                          {given[0] % 10 - 5, given[0] / 10 % 10 - 5, given[0] / 100 % 10 - 5},
                          given[0] / 1000,
                          {(u16)(given[2] % 10), (u16)(given[2] / 10 % 10), (u16)(given[2] / 100)}};
  if (thread_index() == 0) {
    mbarrier_init(barrier, 1);
    fence_mbarrier_init();
    mbarrier_arrive_expect_tx(barrier, bytes);
  }
  cluster_sync();
  if (grid_thread() == 0 && block_count() == 1) tma_load_im2col(shared_base(), &p->map, box, barrier);
  if (grid_thread() == 0 && block_count() > 1)
    tma_load_im2col_multicast(shared_base(), &p->map, box, barrier, (1 << block_count()) - 1);
  mbarrier_wait(barrier, 0);
  dump_shared(p, bytes);
  cluster_sync();
}
PROBE(im2col_load)

DEVICE void tensor_store(const probe_parameters *p) {
  const int *box = p->arguments;
  fill_shared(p, box[3]);
  fence_proxy_async();
  block_sync();
  if (thread_index() == 0) {
    tma_store(shared_base(), &p->map, box[0], box[1], box[2]);
    bulk_commit_group();
    bulk_wait_group_read(0);
  }
}
PROBE(tensor_store)
