-- A memory of constants with a registered read, for block RAM.
-- If WRITABLE, it answers on the load bus from BASE on. Each value takes a power of two of 32-bit parts there, and
-- each word a power of two of values. Writing the last part of its last lane stores the word.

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
    WRITABLE  : boolean := false;
    BASE      : natural := 0
  );
  port (
    clk     : in  std_logic;
    enable  : in  std_logic;
    address : in  natural range 0 to DEPTH - 1;
    data    : out std_logic_vector(LANES * WIDTH - 1 downto 0);
    load    : in  load_bus := NO_LOAD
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

  function style return string is
  begin
    if DEPTH > 64 and DEPTH * LANES * WIDTH > 8192 then
      return "block";
    end if;
    return "distributed";
  end function style;
begin
  fixed : if not WRITABLE generate
    signal rom : memory_type := contents;
    attribute rom_style        : string;
    attribute rom_style of rom : signal is style;
  begin
    read_word : process (clk)
    begin
      if rising_edge(clk) then
        if enable = '1' then
          data <= rom(address);
        end if;
      end if;
    end process read_word;
  end generate fixed;

  reloadable : if WRITABLE generate
    constant PARTS     : positive := (WIDTH + 31) / 32;
    constant SLOT_BITS : natural  := levels(PARTS) + levels(LANES);
    constant SPAN_BITS : natural  := SLOT_BITS + levels(DEPTH);

    signal ram        : memory_type := contents;
    signal staged     : std_logic_vector(LANES * WIDTH - 1 downto 0);
    signal complete   : boolean     := false;
    signal staged_for : natural range 0 to DEPTH - 1;
  begin
    stage : process (clk)
      variable slot, word : natural;
    begin
      if rising_edge(clk) then
        slot     := to_integer(load.address and to_unsigned(2 ** SLOT_BITS - 1, 30));
        word     := to_integer(shift_right(load.address, SLOT_BITS) and to_unsigned(2 ** levels(DEPTH) - 1, 30));
        complete <= false;
        if load.valid = '1' and shift_right(load.address, SPAN_BITS) = BASE / 2 ** SPAN_BITS and word < DEPTH then
          staged_for <= word;
          complete   <= slot = (LANES - 1) * 2 ** levels(PARTS) + PARTS - 1;
          for lane in 0 to LANES - 1 loop
            for part in 0 to PARTS - 1 loop
              if slot = lane * 2 ** levels(PARTS) + part then
                staged(lane * WIDTH + smaller(32 * part + 32, WIDTH) - 1 downto lane * WIDTH + 32 * part) <=
                  load.data(smaller(32, WIDTH - 32 * part) - 1 downto 0);
              end if;
            end loop;
          end loop;
        end if;
      end if;
    end process stage;

    access_word : process (clk)
    begin
      if rising_edge(clk) then
        if complete then
          ram(staged_for) <= staged;
        end if;
        if enable = '1' then
          data <= ram(address);
        end if;
      end if;
    end process access_word;
  end generate reloadable;
end architecture rtl;
