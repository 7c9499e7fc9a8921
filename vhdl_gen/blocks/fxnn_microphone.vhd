-- Gives an I2S microphone's sound as the bytes of a network's input codes, the lowest first.
-- A sample that finds no room is lost, and overrun is then high for a cycle.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;
use work.fxnn_serial_pkg.all;

entity fxnn_microphone is
  generic (
    CHANGES  : positive;  -- As in fxnn_i2s
    CYCLES   : positive;
    SHIFT    : integer;   -- The bits that a code lacks at the low end of the microphone's 24
    WIDTH    : positive;
    BYTES    : positive;
    ROUNDING : rounding_rule;
    OVERFLOW : overflow_rule;
    DEPTH    : natural;   -- Of a queue of samples. With none, one sample can wait.
    STYLE    : string := "auto"
  );
  port (
    clk       : in  std_logic;
    rst       : in  std_logic;
    sck       : out std_logic;
    ws        : out std_logic;
    sd        : in  std_logic;
    out_valid : out std_logic;
    out_ready : in  std_logic;
    out_data  : out byte;
    overrun   : out std_logic := '0'
  );
end entity fxnn_microphone;

architecture rtl of fxnn_microphone is
  signal word_valid, word_ready, code_valid, code_ready, next_valid, next_ready : std_logic;

  signal word            : std_logic_vector(23 downto 0);
  signal code, next_code : std_logic_vector(WIDTH - 1 downto 0);
  signal all_bytes       : std_logic_vector(8 * BYTES - 1 downto 0);
  signal place           : natural range 0 to BYTES - 1 := 0;
begin
  bus_in : entity work.fxnn_i2s
    generic map (
      CHANGES => CHANGES,
      CYCLES  => CYCLES
    )
    port map (
      clk       => clk,
      rst       => rst,
      sck       => sck,
      ws        => ws,
      sd        => sd,
      out_valid => word_valid,
      out_data  => word
    );

  to_codes : entity work.fxnn_requantize
    generic map (
      LANES      => 1,
      IN_WIDTH   => 24,
      IN_SIGNED  => true,
      OUT_WIDTH  => WIDTH,
      OUT_SIGNED => true,
      SHIFTS     => (0 => SHIFT),
      ROUNDING   => ROUNDING,
      OVERFLOW   => OVERFLOW
    )
    port map (
      clk       => clk,
      rst       => rst,
      in_valid  => word_valid,
      in_ready  => word_ready,
      in_data   => word,
      out_valid => code_valid,
      out_ready => code_ready,
      out_data  => code
    );

  at_once : if DEPTH = 0 generate
    next_valid <= code_valid;
    code_ready <= next_ready;
    next_code  <= code;
  end generate at_once;

  queued : if DEPTH > 0 generate
    queue : entity work.fxnn_fifo
      generic map (
        DEPTH => DEPTH,
        WIDTH => WIDTH,
        STYLE => STYLE
      )
      port map (
        clk       => clk,
        rst       => rst,
        in_valid  => code_valid,
        in_ready  => code_ready,
        in_data   => code,
        out_valid => next_valid,
        out_ready => next_ready,
        out_data  => next_code
      );
  end generate queued;

  all_bytes  <= std_logic_vector(resize(signed(next_code), all_bytes'length));
  out_valid  <= next_valid;
  next_ready <= out_ready and to_logic(place = BYTES - 1);

  choose_byte : process (all_bytes, place)
  begin
    out_data <= all_bytes(7 downto 0);
    for each in 1 to BYTES - 1 loop
      if place = each then
        out_data <= all_bytes(8 * each + 7 downto 8 * each);
      end if;
    end loop;
  end process choose_byte;

  count : process (clk)
  begin
    if rising_edge(clk) then
      overrun <= word_valid and not word_ready and not rst;
      if rst = '1' then
        place <= 0;
      elsif next_valid = '1' and out_ready = '1' then
        place <= next_count(place, BYTES);
      end if;
    end if;
  end process count;
end architecture rtl;
