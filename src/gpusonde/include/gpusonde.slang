// #include this, since a macro cannot be imported.
//
// gpusonde_assert(x >= 0, "x=%f", x);
#include "gpusonde.hlsli"
