# Usage: sh celsius.sh FAHRENHEIT
fahrenheit=$1
echo $((fahrenheit - 32 * 5 / 9))
