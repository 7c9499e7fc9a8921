-- Answers a frame with its count and tag, and then each sample's outputs in turn or, for no samples, the IDENTITY.
-- While in_ends is low, a sample goes on past its OUTPUT_BYTES.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;
use work.fxnn_serial_pkg.all;

entity fxnn_frame_sender is
  generic (
    OUTPUT_BYTES : integer_array;  -- Of one sample, for each output
    IDENTITY     : std_logic_vector(63 downto 0)
  );
  port (
    clk       : in  std_logic;
    rst       : in  std_logic;
    start     : in  std_logic;
    count     : in  byte;
    tag       : in  byte;
    busy      : out std_logic;
    in_valid  : in  std_logic_vector(OUTPUT_BYTES'length - 1 downto 0);
    in_ready  : out std_logic_vector(OUTPUT_BYTES'length - 1 downto 0);
    in_data   : in  std_logic_vector(8 * OUTPUT_BYTES'length - 1 downto 0);
    in_ends   : in  std_logic := '1';
    out_valid : out std_logic;
    out_ready : in  std_logic;
    out_data  : out byte
  );
end entity fxnn_frame_sender;

architecture rtl of fxnn_frame_sender is
  constant OUTPUTS : positive := OUTPUT_BYTES'length;

  -- Where an output's bytes start within a sample's.
  function first_of (output : natural) return natural is
    variable total : natural := 0;
  begin
    for index in 0 to output - 1 loop
      total := total + OUTPUT_BYTES(OUTPUT_BYTES'low + index);
    end loop;
    return total;
  end function first_of;

  constant SAMPLE_BYTES : positive := first_of(OUTPUTS);

  type phase_type is (idle, at_start, at_count, at_tag, in_identity, in_samples, at_checksum_high, at_checksum_low,
                      at_end);

  signal phase              : phase_type := idle;
  signal place              : natural range 0 to larger(SAMPLE_BYTES, 8) - 1;
  signal rest               : unsigned(7 downto 0);  -- Samples
  signal asking             : std_logic_vector(OUTPUTS - 1 downto 0) := (others => '0');
  signal crc                : checksum;
  signal held               : byte;
  signal is_held, is_framed : boolean := false;  -- A byte waits; it lies within the frame, and may need escaping.
  signal is_checked         : boolean := false;  -- The byte just put counts toward the checksum.
  signal valid              : std_logic := '0';
begin
  busy      <= to_logic(phase /= idle or is_held);  -- A start is not seen while the last byte waits.
  in_ready  <= asking;
  out_valid <= valid;

  send : process (clk)
    procedure put (data : in byte; next_phase : in phase_type) is
    begin
      held       <= data;
      is_held    <= true;
      is_framed  <= phase /= at_start and phase /= at_end;
      is_checked <= phase = at_count or phase = at_tag or phase = in_identity or phase = in_samples;
      phase      <= next_phase;
    end procedure put;
  begin
    if rising_edge(clk) then
      valid      <= valid and not out_ready;
      is_checked <= false;
      if is_checked then
        crc <= checksum_after(crc, held);
      end if;

      if is_held then
        if valid = '0' then
          valid <= '1';
          if is_framed and (held = FRAME_END or held = ESCAPE or held = CANCEL) then
            out_data <= ESCAPE;
            held     <= ESCAPED_ESCAPE;
            if held = FRAME_END then
              held <= ESCAPED_END;
            elsif held = CANCEL then
              held <= ESCAPED_CANCEL;
            end if;
          else
            out_data <= held;
            is_held  <= false;
          end if;
        end if;
      elsif phase = idle then
        crc   <= FIRST_CHECKSUM;
        place <= 0;
        rest  <= unsigned(count);
        if start = '1' then
          phase <= at_start;
        end if;
      elsif phase = at_start then
        put(FRAME_END, at_count);
      elsif phase = at_count then
        put(count, at_tag);
      elsif phase = at_tag and rest = 0 then
        put(tag, in_identity);
      elsif phase = at_tag then
        put(tag, in_samples);
      elsif phase = in_identity then
        for index in 0 to 7 loop
          if place = index then
            put(IDENTITY(63 - 8 * index downto 56 - 8 * index), in_identity);
          end if;
        end loop;
        place <= next_count(place, larger(SAMPLE_BYTES, 8));
        if place = 7 then
          phase <= at_checksum_high;
        end if;
      elsif phase = in_samples then
        for output in 0 to OUTPUTS - 1 loop
          asking(output) <= to_logic(place >= first_of(output) and place < first_of(output + 1));
          if asking(output) = '1' and in_valid(output) = '1' then
            put(in_data(8 * output + 7 downto 8 * output), in_samples);
            asking(output) <= '0';
            place          <= next_count(place, SAMPLE_BYTES);
            if place = SAMPLE_BYTES - 1 and in_ends = '1' then
              rest <= rest - 1;
              if rest = 1 then
                phase <= at_checksum_high;
              end if;
            end if;
          end if;
        end loop;
      elsif phase = at_checksum_high then
        put(crc(15 downto 8), at_checksum_low);
      elsif phase = at_checksum_low then
        put(crc(7 downto 0), at_end);
      else
        put(FRAME_END, idle);
      end if;

      if rst = '1' then
        phase   <= idle;
        asking  <= (others => '0');
        is_held <= false;
        valid   <= '0';
      end if;
    end if;
  end process send;
end architecture rtl;
