/* A 32-bit program that needs no 32-bit C library. It exits with status 32. */
#ifdef __i386__
void _start(void)
{
	__asm__ volatile("int $0x80" : : "a"(1), "b"(32));
}
#else
int main(void)
{
	return 32;
}
#endif
