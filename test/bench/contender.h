#include "testbed/cublas/contender.h"
