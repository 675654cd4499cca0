got=$(sh total.sh 2 3)
[ "$got" = 5 ] || { echo "FAIL: 2 + 3 gave $got"; exit 1; }
echo "ok"
