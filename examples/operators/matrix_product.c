/* The product of 2x2 matrices, in the order in which they are scanned. */
typedef struct {
    double m[2][2];
} matrix;

matrix combine(matrix a, matrix b)
{
    matrix product;
    product.m[0][0] = a.m[0][0] * b.m[0][0] + a.m[0][1] * b.m[1][0];
    product.m[0][1] = a.m[0][0] * b.m[0][1] + a.m[0][1] * b.m[1][1];
    product.m[1][0] = a.m[1][0] * b.m[0][0] + a.m[1][1] * b.m[1][0];
    product.m[1][1] = a.m[1][0] * b.m[0][1] + a.m[1][1] * b.m[1][1];
    return product;
}

matrix identity(void)
{
    return (matrix){{{1, 0}, {0, 1}}};
}
