-- A small memory of constants with a registered read: a table, biases or slopes.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;
use std.textio.all;

use work.fxnn_pkg.all;

entity fxnn_memory is
  generic (
    DEPTH     : positive;
    LANES     : positive;
    WIDTH     : positive;
    VALUES    : integer_array;  -- Word after word, lane 0 first
    FILE_NAME : string := "";  -- Or a file with each word in binary on a line
    STYLE     : string
  );
  port (
    clk     : in  std_logic;
    enable  : in  std_logic;
    address : in  natural range 0 to DEPTH - 1;
    data    : out std_logic_vector(LANES * WIDTH - 1 downto 0)
  );
end entity fxnn_memory;

architecture rtl of fxnn_memory is
  type memory_type is array (0 to DEPTH - 1) of std_logic_vector(LANES * WIDTH - 1 downto 0);

  -- Vivado ends a loop after 65,536 rounds, so the words are filled page by page.
  constant PAGE_WORDS : positive := 1024;

  function listed return memory_type is
    variable words : memory_type;
  begin
    for page in 0 to (DEPTH - 1) / PAGE_WORDS loop
      for word in page * PAGE_WORDS to smaller((page + 1) * PAGE_WORDS, DEPTH) - 1 loop
        for lane in 0 to LANES - 1 loop
          words(word)((lane + 1) * WIDTH - 1 downto lane * WIDTH) :=
            std_logic_vector(value_of(VALUES, word * LANES + lane, WIDTH));
        end loop;
      end loop;
    end loop;
    return words;
  end function listed;

  impure function from_file return memory_type is
    file     source    : text open read_mode is FILE_NAME;
    variable text_line : line;
    variable bits      : bit_vector(LANES * WIDTH - 1 downto 0);
    variable words     : memory_type;
  begin
    for page in 0 to (DEPTH - 1) / PAGE_WORDS loop
      for word in page * PAGE_WORDS to smaller((page + 1) * PAGE_WORDS, DEPTH) - 1 loop
        readline(source, text_line);
        read(text_line, bits);
        words(word) := to_stdlogicvector(bits);
      end loop;
    end loop;
    return words;
  end function from_file;

  impure function contents return memory_type is
  begin
    if FILE_NAME'length > 0 then
      return from_file;
    end if;
    return listed;
  end function contents;

  -- Whether GHDL would take them for zeros, as fxnn_pkg tells. They are then stored inverted.
  function would_be_lost (words : memory_type) return boolean is
    constant BITS : positive := LANES * WIDTH;
  begin
    if DEPTH * BITS mod 32 /= 0 or DEPTH * BITS = 32 then
      return false;
    end if;
    for word in 32 / BITS to DEPTH - 1 loop
      for place in 0 to BITS - 1 - larger(32 - word * BITS, 0) loop
        if words(word)(place) = '1' then
          return false;
        end if;
      end loop;
    end loop;
    return true;
  end function would_be_lost;

  constant GIVEN       : memory_type := contents;
  constant IS_INVERTED : boolean     := would_be_lost(GIVEN);

  function stored return memory_type is
    variable words : memory_type := GIVEN;
  begin
    if IS_INVERTED then
      for word in words'range loop
        words(word) := not GIVEN(word);
      end loop;
    end if;
    return words;
  end function stored;

  signal held : std_logic_vector(data'range);
  signal rom  : memory_type := stored;
  attribute rom_style of rom    : signal is STYLE;
  attribute syn_romstyle of rom : signal is STYLE;
begin
  data <= not held when IS_INVERTED else held;

  read_word : process (clk)
  begin
    if rising_edge(clk) then
      if enable = '1' then
        held <= rom(address);
      end if;
    end if;
  end process read_word;
end architecture rtl;
